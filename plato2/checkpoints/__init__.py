"""Reading other projects' checkpoints."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from plato2.checkpoints import paddlenlp
from plato2.checkpoints.bert import bert_architecture, open_bert
from plato2.checkpoints.checkpoint import Checkpoint
from plato2.checkpoints.converted import open_stored, write_converted, write_whole
from plato2.checkpoints.gpt2 import gpt2_architecture, open_gpt2
from plato2.checkpoints.knover import Companions, is_knover, open_example, open_knover
from plato2.checkpoints.llama import llama_architecture, llama_files, open_llama
from plato2.errors import UserError
from plato2.storage.files import read_json
from plato2.storage.hub import HUB_WEIGHTS, pretrained_folder
from plato2.storage.model_folder import BASE, find_model, is_model, refuse_occupied
from plato2.text.architecture import Architecture


class _Family(NamedTuple):
    architecture: Callable[[Path], Architecture]
    open: Callable[[Path, str], Checkpoint]
    files: Callable[[str | Path, str | None], list[str]] = lambda *_: [HUB_WEIGHTS]


_HUGGING_FACE = {
    **dict.fromkeys(["bert", "roberta", "xlm-roberta"], _Family(bert_architecture, open_bert)),
    "gpt2": _Family(gpt2_architecture, open_gpt2),
    **dict.fromkeys(["llama", "qwen2", "qwen3"], _Family(llama_architecture, open_llama, llama_files)),
}


def open_checkpoint(source: str | Path, revision: str | None = None) -> Checkpoint:
    """A backbone to start from: a hub name, another project's checkpoint, or a model or run folder of ours."""
    path = Path(source).expanduser()
    return open_stored(find_model(path)) if is_model(path) else _import(source, Companions(), revision)[0]


def backbone_architecture(source: str) -> Architecture:
    """Refuses what `open_checkpoint` would, as far as that can be told without downloading weights."""
    if Path(source).expanduser().exists():
        return open_checkpoint(source).architecture
    if source in paddlenlp.NAMES:
        return paddlenlp.named_architecture(source)
    folder = pretrained_folder(source, ["config.json"])
    if (kind := _model_type(folder, source)) not in _HUGGING_FACE:
        raise UserError(f"{source}: a PaddleNLP model on Hugging Face must be downloaded first; give its folder")
    pretrained_folder(source, ["tokenizer.json"])
    return _HUGGING_FACE[kind].architecture(folder)


def convert(source: str | Path, out: Path, companions: Companions) -> str:
    """Write another project's checkpoint as a model folder, or make one of ours whole, and give its kind."""
    refuse_occupied(out)
    if is_model(Path(source).expanduser()):
        if ((folder := find_model(source)) / BASE).exists():
            return write_whole(folder, out)
        raise UserError(f"{source}: is a plato2 model already; use it as it is")
    checkpoint, evaluator = _import(source, companions)
    return write_converted(checkpoint, out, evaluator)


def _import(
    source: str | Path, companions: Companions, revision: str | None = None
) -> tuple[Checkpoint, Checkpoint | None]:
    """The model, and the evaluation model if one comes with it."""
    path = Path(source).expanduser()
    if path.suffix == ".pdparams" and path.name != paddlenlp.WEIGHTS:
        return open_example(path, companions)
    if path.is_file():
        raise UserError(f"{source}: is a file; give the checkpoint's folder, after unpacking it if it is an archive")
    if is_knover(path):
        return open_knover(path, companions), None
    if is_knover(path / "Plato"):
        evaluator = open_knover(path / "NSP", companions) if is_knover(path / "NSP") else None
        return open_knover(path / "Plato", companions), evaluator
    if companions != Companions():
        raise UserError(f"{source}: is not a Knover checkpoint, and only those take --config, --vocab, --spm or a case")
    if source in paddlenlp.NAMES and not path.is_dir():
        return replace(paddlenlp.download_paddlenlp(str(source)), hub_name=str(source)), None
    if (path / "model_config.json").exists():
        return paddlenlp.open_paddlenlp(path), None
    if path.is_dir() and not (path / "config.json").exists():
        raise UserError(
            f"{source}: has neither Knover's variable files nor a config.json; give a checkpoint's own folder"
        )
    folder = pretrained_folder(source, ["config.json"], revision)
    if (kind := _model_type(folder, source)) == "unified_transformer":
        return paddlenlp.open_paddlenlp(folder), None
    family = _HUGGING_FACE[kind]
    if not path.is_dir():
        family.architecture(folder)  # which may refuse the model, before its weights are downloaded
    folder = pretrained_folder(source, ["config.json", "tokenizer.json", *family.files(source, revision)], revision)
    checkpoint = family.open(folder, str(source))
    return checkpoint if path.is_dir() else replace(checkpoint, hub_name=str(source), revision=folder.name), None


def _model_type(folder: Path, source: str | Path) -> str:
    config = read_json(folder / "config.json")
    kind = str(config.get("model_type") if isinstance(config, dict) else None)
    if kind not in (*_HUGGING_FACE, "unified_transformer"):
        supported = f"{', '.join(_HUGGING_FACE)} and unified_transformer"
        raise UserError(f'{source}: its model type is "{kind}"; only {supported} can be imported')
    return kind
