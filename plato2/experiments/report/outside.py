"""Files of predictions, from any system, made to stand beside trained runs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from plato2.dialogue.mod import read_task_file, task_of
from plato2.dialogue.sources import Mod, find_source
from plato2.errors import UserError
from plato2.experiments.report.results import Finished, Seeds
from plato2.experiments.score import Submission, read_submission, submission_scores


@dataclass(frozen=True)
class Outside(Finished):
    answered: Mapping[str, tuple[Path, Path]]  # by set: the predictions, and the task file that they answer
    is_trained = False

    @property
    def task_files(self) -> dict[str, Path]:
        return {stem: task_file for stem, (_, task_file) in self.answered.items()}

    def predictions(self, stem: str, within: str = "") -> Path | None:
        return None if within else self.answered[stem][0]


def read_outside(path: Path, trained: Iterable[Seeds], data: Path | None) -> Outside:
    """A submission, or a folder with one for each set of cases. The true answers are in the runs, or in `data`."""
    known: dict[Path, Finished | None] = {file: one.first for one in trained for file in one.task_files.values()}
    known |= {file: None for file in _task_files(data) if file not in known}
    if not (files := sorted(path.glob("[!.]*.json")) if path.is_dir() else [path]):
        raise UserError(f"{path}: holds no finished run, and no file of predictions")
    settings: dict[str, str] = {}
    answered, metrics = {}, {}
    for file in files:
        task_file, submission = _match(file, list(known))
        if task_file.stem in answered:
            raise UserError(f"{path}: two files answer {task_file.stem}; give each system a folder of its own")
        # BLEU counts characters or words by the language, which must be the one that the runs were scored in.
        language = run.language_for(list(map(str, submission.answers))) if (run := known[task_file]) else "auto"
        if settings.setdefault("task", f"task{submission.task}") != f"task{submission.task}":
            raise UserError(f"{path}: its files answer different tasks; give each task a folder of its own")
        settings["language"] = language
        answered[task_file.stem], metrics[task_file.stem] = (file, task_file), submission_scores(submission, language)
    return Outside(path, settings, {"data": {}}, metrics, {}, answered)


def _task_files(data: Path | None) -> list[Path]:
    if data is None or not isinstance(source := find_source(data), Mod):
        return [data] if data and data.suffix == ".json" and not find_source(data) else []
    languages = source.files.languages
    return [file for task in (1, 2, 3) for one in languages for file in source.files.task_files(task, one)]


def _match(file: Path, task_files: Sequence[Path]) -> tuple[Path, Submission]:
    """The task file whose cases `file` answers. Its name decides only where its content cannot."""
    task, fitting, faults = task_of(read_task_file(file)), {}, []
    for task_file in task_files:
        try:
            if task_of(read_task_file(task_file)) == task:
                fitting[task_file] = read_submission(file, task_file)
        except UserError as fault:
            faults.append(str(fault))
    if not fitting:
        cause = "; ".join(dict.fromkeys(faults)) or "give the task file with its answers as --data"
        raise UserError(f"{file}: answers none of the task files at hand; {cause}")
    first, *others = [one for one in fitting if one.stem == file.stem] or fitting
    if rivals := [one for one in others if fitting[one].questions != fitting[first].questions]:
        cure = "put it in a folder of its own, under the name of its task file"
        raise UserError(f"{file}: could answer {first} or {rivals[0]}; {cure}")
    return first, fitting[first]
