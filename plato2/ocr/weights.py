"""Where the OCR networks' weights come from: the user's folder, PaddleOCR's download, or RapidOCR's wheel."""

import logging
import shutil
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from filelock import FileLock

from plato2.errors import UserError, did_you_mean
from plato2.storage.cache import key_of_files
from plato2.storage.hub import pretrained_folder
from plato2.storage.yaml_files import read_yaml
from plato2.system.gpu import has_gpu
from plato2.system.runtime import prepare_environment

log = logging.getLogger(__name__)

T = TypeVar("T")
Part = Literal["det", "rec"]  # the network that finds lines, and the one that reads them

DEFAULT_SCRIPT = "default"  # Chinese, Japanese and Latin letters
DEFAULT_MODEL = "PP-OCRv6_small"
# PaddleOCR's readers for the scripts that the default one lacks. Each also reads English.
_READERS = {
    "arabic": "arabic_PP-OCRv5_mobile_rec",
    "cyrillic": "cyrillic_PP-OCRv5_mobile_rec",
    "devanagari": "devanagari_PP-OCRv5_mobile_rec",
    "greek": "el_PP-OCRv5_mobile_rec",
    "korean": "korean_PP-OCRv5_mobile_rec",
    "tamil": "ta_PP-OCRv5_mobile_rec",
    "telugu": "te_PP-OCRv5_mobile_rec",
    "thai": "th_PP-OCRv5_mobile_rec",
}
SCRIPTS = (DEFAULT_SCRIPT, *_READERS)
_SECONDS_TO_DOWNLOAD = 300
_CURE = "set PLATO2_OCR_MODELS to a folder that holds PaddleOCR's det/ and rec/ models"


class Network(NamedTuple):
    name: str
    folder: Path
    settings: dict[str, Any]  # as in PaddleOCR's inference.yml
    onnx: Path | None  # none where the folder has Paddle's form


def has_paddleocr() -> bool:
    """It is in the full install. The serving install has RapidOCR in its place."""
    return find_spec("paddleocr") is not None


def import_paddleocr() -> Any:
    prepare_environment()
    try:
        import paddleocr
    except ImportError as error:
        raise UserError(f"PaddleOCR does not load ({error}); `plato2 doctor` says what is missing") from None
    logging.getLogger("paddlex").setLevel(logging.CRITICAL)
    return paddleocr


@dataclass(frozen=True)
class OcrWeights:
    models: Path | None
    script: str = DEFAULT_SCRIPT

    def __post_init__(self) -> None:
        if self.script not in SCRIPTS:
            raise UserError(f'OCR has no reader for the script "{self.script}"; {did_you_mean(self.script, SCRIPTS)}')

    @property
    def identity(self) -> str:
        folders = filter(None, (self._own_folder("det"), self._own_folder("rec")))
        files = [file for folder in folders for file in sorted(_checked(folder).glob("inference.*"))]
        name = key_of_files(files) if self.models else DEFAULT_MODEL
        return name if self.script == DEFAULT_SCRIPT else f"{name}-{self.script}"

    @property
    def on_gpu(self) -> bool:
        return (self.models is None or (self.models / "det/inference.pdiparams").is_file()) and has_gpu()

    def load(self, part: Part, build: Callable[[Network], T]) -> T:
        """What `build` makes of that network."""
        if folder := self._own_folder(part):
            return _built(folder, build)
        name = _READERS[self.script] if part == "rec" and self.script in _READERS else f"{DEFAULT_MODEL}_{part}"
        if has_paddleocr():
            return _load_downloaded(name, build)
        if name.startswith(DEFAULT_MODEL):
            return build(_from_rapidocr(part))
        return _built(pretrained_folder(f"PaddlePaddle/{name}_onnx", ["inference.yml", "inference.onnx"]), build)

    def _own_folder(self, part: Part) -> Path | None:
        if self.models is None:
            return None
        if part == "det" or self.script == DEFAULT_SCRIPT:
            return self.models / part
        return folder if (folder := self.models / f"rec-{self.script}").exists() else None


def _checked(folder: Path) -> Path:
    weights = [folder / "inference.onnx", folder / "inference.pdiparams"]
    if not ((folder / "inference.yml").is_file() and any(map(Path.is_file, weights))):
        raise UserError(f"{folder}: needs inference.yml, and inference.onnx or inference.pdiparams; {_CURE}")
    return folder


def _built(folder: Path, build: Callable[[Network], T]) -> T:
    _checked(folder)
    try:
        onnx = None if (folder / "inference.pdiparams").is_file() else folder / "inference.onnx"
        settings = read_yaml(folder / "inference.yml")
        return build(Network(settings["Global"]["model_name"], folder, settings, onnx))
    except Exception as error:  # PaddleOCR raises every kind
        raise UserError(f"{folder}: could not load the OCR model ({_first_line(error)}); {_CURE}") from None


def _from_rapidocr(part: Part) -> Network:
    """Its wheel carries the default networks, with the alphabet inside the reader."""
    import onnx

    if not (package := find_spec("rapidocr")) or not package.origin:
        raise UserError("neither PaddleOCR nor RapidOCR is installed; install plato2 again")
    if not (file := Path(package.origin).parent / f"models/PP-OCRv6_{part}_small.onnx").is_file():
        raise UserError(f"{file}: this version of RapidOCR lacks it; install rapidocr 3.10, or {_CURE}")
    notes = {note.key: note.value for note in onnx.load(file).metadata_props}
    alphabet = notes.get("character", "").rstrip("\n").split("\n")
    return Network(f"{DEFAULT_MODEL}_{part}", file.parent, {"PostProcess": {"character_dict": alphabet}}, file)


def _load_downloaded(name: str, build: Callable[[Network], T]) -> T:
    """PaddleX takes any folder of the model's name for a whole download, so one that does not load is fetched again.

    A GPU needs Paddle's form, and on a CPU the ONNX form is quicker.
    """
    import_paddleocr()
    from paddlex.utils.cache import CACHE_DIR

    form, ending = ("paddle", "") if has_gpu() else ("onnx", "_onnx")
    folder = Path(CACHE_DIR, "official_models", name + ending)
    try:
        return _built(folder, build)
    except UserError:
        folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        try:
            return _built(folder, build)  # another worker may have fetched it meanwhile
        except UserError as error:
            fault = error
        # Set aside, not deleted: the fault may be the GPU's, and the folder a copy that cannot be downloaded here.
        aside = folder.with_name(f"{folder.name}.incomplete")
        if folder.exists():
            shutil.rmtree(aside, ignore_errors=True)
            folder.rename(aside)
        try:
            _download(name, form)
        except UserError as error:
            if not aside.exists():
                raise
            shutil.rmtree(folder, ignore_errors=True)
            aside.rename(folder)
            raise UserError(f"{error}. The copy in {str(fault).removesuffix(f'; {_CURE}')}") from None
        shutil.rmtree(aside, ignore_errors=True)
        return _built(folder, build)


def _download(name: str, form: str) -> None:
    """In a thread that can be left behind, because some of PaddleX's requests have no time-out."""
    from paddlex.inference.utils.official_models import official_models

    outcome: Future[object] = Future()

    def fetch() -> None:
        try:
            outcome.set_result(official_models.get_model_path(name, model_formats=[form]))
        except Exception as error:
            outcome.set_exception(error)

    log.info("Downloading the OCR model %s, once", name)
    threading.Thread(target=fetch, daemon=True).start()
    if not wait([outcome], _SECONDS_TO_DOWNLOAD).done:
        cause = f"not done after {_SECONDS_TO_DOWNLOAD} seconds"
    elif error := outcome.exception():
        cause = _first_line(error.__cause__ or error)
    else:
        return
    raise UserError(
        f"{name}: could not download this OCR model ({cause}); check the network, set HF_ENDPOINT to a mirror, or set "
        "PLATO2_OCR_MODELS as docs/ocr.md says"
    )


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__
