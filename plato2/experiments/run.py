"""The run folder: one experiment on one set of data, which can be resumed and is never overwritten."""

import logging
import platform
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

import plato2
from plato2.config import parse
from plato2.errors import UserError
from plato2.experiments.data_hashes import changed_files, data_hashes
from plato2.experiments.recipes import Experiment
from plato2.storage.files import SCRATCH, read_json, read_text, write_json, write_text
from plato2.storage.model_card import table, write_card
from plato2.storage.model_folder import MANIFEST, check_format
from plato2.storage.own_code import RECIPE
from plato2.storage.yaml_files import read_yaml
from plato2.training import workers

log = logging.getLogger(__name__)

FORMAT = 1
_FILES_ON_A_CARD = 40
_PACKAGES = {"paddlepaddle", "paddlepaddle-gpu", "paddlenlp", "paddleocr", "numpy", "tokenizers", "scikit-learn"}


def train(experiment: Experiment, data: Path, out: Path) -> dict[str, Any]:
    """Run an experiment to its metrics. A finished run gives them again, and an unfinished one goes on."""
    if not data.exists():
        raise UserError(f"{data}: no such folder")
    if workers.count() > 1 and not experiment.runs_on_fleet:
        raise UserError(f"{experiment.task} runs in one process; start it without paddle.distributed.launch")
    hashes = data_hashes(data, out)
    with _sole_writer(out):
        if any((out / name).exists() for name in ("model", "model.unscored", "metrics.json", "checkpoints")):
            _refuse_other_run(experiment, hashes, out)
        if is_finished(out):
            log.info("%s is already finished", out)
            return _warn_if_unscored(read_json(out / "metrics.json"), out)
        workers.wait()
        if workers.leads():
            _begin(experiment, hashes, out)
        workers.wait()
        started = time.monotonic()
        metrics = experiment.recipe.run(experiment.settings, data, out)
        if workers.leads():
            write_json(out / "run.json", read_json(out / "run.json") | {"seconds": round(time.monotonic() - started)})
            _describe_training(experiment, metrics, out)
            write_json(out / "metrics.json", metrics)
            for spent in [out / "checkpoints", out / "model.unscored", *out.glob(f"{SCRATCH}*")]:
                shutil.rmtree(spent, ignore_errors=True)
        workers.wait()
        return _warn_if_unscored(metrics, out)


def _describe_training(experiment: Experiment, metrics: dict[str, Any], out: Path) -> None:
    """In the model's card, which is made to be published, and so names no folder of this machine."""
    if not (out / "model" / MANIFEST).exists():  # a user's recipe may save its model in its own way
        return
    record = read_json(out / "run.json")
    settings = {
        key: Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value
        for key, value in flat({"task": experiment.task, **experiment.settings.model_dump(mode="json")})
    }
    files = record["data"]
    data = table("File, and its hash", files) if len(files) <= _FILES_ON_A_CARD else f"{len(files):,} files."
    sections = {
        "Scores": table("Measured after training, beside the baselines", dict(flat(metrics))),
        "Data": data,
        "Training": f"{table('Setting', settings)}\n\n{table('Version', record['versions'])}",
    }
    write_card(out / "model", sections)


def _warn_if_unscored(metrics: dict[str, Any], out: Path) -> dict[str, Any]:
    if not any(isinstance(value, float) for _, value in flat(metrics)):
        log.warning("%s: the model was not scored, as the data has no validation cases with answers", out)
    return metrics


def is_finished(out: Path) -> bool:
    return (out / "metrics.json").exists() and (out / "model").exists()


@contextmanager
def _sole_writer(out: Path) -> Iterator[None]:
    out.mkdir(parents=True, exist_ok=True)
    lock = FileLock(out / ".lock", timeout=0)
    try:
        if workers.leads():
            lock.acquire()
    except Timeout:
        raise UserError(f"{out}: another run is writing here; wait for it, or choose another folder") from None
    try:
        yield
    finally:
        lock.release()


def _begin(experiment: Experiment, hashes: dict[str, str], out: Path) -> None:
    if (out / "model").exists():  # saved, but killed while being scored; it is kept until the new one is scored
        shutil.rmtree(out / "model.unscored", ignore_errors=True)
        (out / "model").rename(out / "model.unscored")
    resolved = {"task": experiment.task}
    record: dict[str, Any] = {"workers": workers.count(), "data": hashes}
    if own := experiment.own_recipe:
        if (out / RECIPE).exists() and not (out / "run.json").exists() and read_text(out / RECIPE) != own.source:
            raise UserError(f"{out / RECIPE}: would be overwritten by the run's recipe; choose another folder")
        write_text(out / RECIPE, own.source)
        resolved["recipe"] = RECIPE
        record["recipe"] = {"file": own.path.name, "sha256": own.digest}
    resolved |= experiment.settings.model_dump(mode="json")
    write_text(out / "settings.yaml", yaml.safe_dump(resolved, allow_unicode=True, sort_keys=False))
    versions = {"plato2": plato2.__version__, "python": platform.python_version()}
    for name in sorted(_PACKAGES):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    write_json(out / "run.json", {"format": FORMAT, "versions": versions, **record})


def _refuse_other_run(experiment: Experiment, hashes: dict[str, str], out: Path) -> None:
    cure = "choose another folder, or remove this one"
    if not (out / "run.json").exists():
        raise UserError(f"{out}: holds results that are not from `plato2 train`; {cure}")
    record = read_json(out / "run.json")
    check_format(record, FORMAT, out / "run.json")
    stored = read_yaml(out / "settings.yaml")
    if (task := stored.pop("task", None)) != experiment.task:
        raise UserError(f"{out}: holds a run of {task}, not of {experiment.task}; {cure}")
    stored.pop("recipe", None)
    if record.get("recipe", {}).get("sha256") != (experiment.own_recipe and experiment.own_recipe.digest):
        held = f"kept as {RECIPE}" if "recipe" in record else "the built-in one"
        raise UserError(f"{out}: holds a run of another recipe ({held}); {cure}")
    # Parsed again, so that a setting added since that run takes its default and is no difference.
    before = dict(flat(parse(type(experiment.settings), stored, out / "settings.yaml").model_dump(mode="json")))
    now = dict(flat(experiment.settings.model_dump(mode="json")))
    if changed := [f"{key} was {before.get(key)} and is now {now[key]}" for key in now if before.get(key) != now[key]]:
        raise UserError(f"{out}: holds a run with other settings ({'; '.join(changed)}); {cure}")
    if changed := changed_files(record["data"], hashes):
        raise UserError(f"{out}: holds a run on other data ({', '.join(changed)} changed); {cure}")


def flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value of nested sections, under its dotted key."""
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
