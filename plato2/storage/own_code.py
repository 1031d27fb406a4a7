"""A user's recipe, and the parts of it that a trained model needs again when it is loaded.

A model folder keeps a copy of the file for people to read. Only a file that the user names is ever run.
"""

import hashlib
import logging
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import BaseModel

from plato2.config import Strict, parse
from plato2.errors import UserError
from plato2.storage.files import read_json, read_text, write_json, write_text
from plato2.storage.model_folder import ONNX

log = logging.getLogger(__name__)

RECIPE, RECORD = "recipe.py", "recipe.json"
NETWORK = "Network"
_PARTS = (NETWORK, "turn_text", "meme_text")  # what a recipe may define to change its model


@dataclass(frozen=True)
class OwnRecipe:
    """A recipe from a user's file, as it was when it was run."""

    path: Path
    source: str

    @classmethod
    def read(cls, path: str | Path) -> "OwnRecipe":
        return cls(file := Path(path).expanduser(), read_text(file))

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.source.encode()).hexdigest()

    def load(self) -> ModuleType:
        module = ModuleType(f"plato2_recipe_{self.digest[:16]}")
        vars(module).update(__file__=str(self.path), __recipe__=self)
        sys.modules[module.__name__] = module  # where pydantic and dataclasses look up a class's annotations
        exec(compile(self.source, self.path, "exec", dont_inherit=True), vars(module))
        settings = getattr(module, "Settings", None)
        if not (isinstance(settings, type) and issubclass(settings, Strict) and callable(getattr(module, "run", None))):
            raise UserError(
                f"{self.path}: a recipe needs a class Settings, derived from a task's, "
                "and a function run(settings, data, out); see docs/extending.md"
            )
        # `OwnCode.of` finds the recipe by its settings, even where it only imported a task's.
        vars(module)["Settings"] = type("Settings", (settings,), {"__module__": module.__name__})
        return module


class _Record(Strict):
    file: str
    sha256: str
    parts: list[str]
    settings: dict[str, Any]


@dataclass(frozen=True)
class OwnCode:
    """By default, none: the model is all built in."""

    record: _Record | None = None
    source: str = ""
    parts: Mapping[str, Any] = field(default_factory=dict)
    settings: BaseModel | None = None

    @classmethod
    def of(cls, settings: BaseModel) -> "OwnCode":
        """From the recipe that is being trained with these settings."""
        names = vars(sys.modules[type(settings).__module__])
        parts = {name: names[name] for name in _PARTS if name in names}
        if not hasattr(parts.get(NETWORK), "state_dict"):  # something else of that name, such as an imported type
            parts.pop(NETWORK, None)
        if not (parts and (recipe := names.get("__recipe__"))):
            return cls()
        values = settings.model_dump(mode="json")
        record = _Record(file=recipe.path.name, sha256=recipe.digest, parts=list(parts), settings=values)
        return cls(record, recipe.source, parts, settings)

    @classmethod
    def open(cls, folder: Path, recipe: str | Path | None) -> "OwnCode":
        """For the model in `folder`, from the file that the user named."""
        if not (folder / RECORD).exists():
            return cls()
        record = parse(_Record, read_json(folder / RECORD), folder / RECORD)
        needed = [name for name in record.parts if name != NETWORK or not (folder / ONNX).exists()]
        if not needed:
            return cls(record)
        if recipe is None:
            raise UserError(
                f"{folder}: needs {' and '.join(needed)} from the recipe {record.file}, of which {RECIPE} there is a "
                "copy. If you trust that code, name the file: --recipe FILE, or recipe=FILE in Python"
            )
        own = OwnRecipe.read(recipe)
        if own.digest != record.sha256:
            log.warning("%s differs from the recipe that %s was trained with", own.path, folder)
        module = own.load()
        if missing := [name for name in needed if not hasattr(module, name)]:
            raise UserError(f"{own.path}: has no {missing[0]}, which {folder} needs; name that model's recipe")
        settings = parse(module.Settings, record.settings, folder / RECORD)
        record = record.model_copy(update={"sha256": own.digest})
        return cls(record, own.source, {name: getattr(module, name) for name in needed}, settings)

    def save(self, folder: Path) -> None:
        if self.record:
            write_text(folder / RECIPE, self.source)
            write_json(folder / RECORD, self.record.model_dump())

    def changes(self, part: str) -> bool:
        return self.record is not None and part in self.record.parts

    def text_of(self, part: str, built_in: Callable[[Any], str]) -> Callable[[Any], str]:
        """The recipe's function `part` of a turn or a meme, or else `built_in`."""
        if part not in self.parts:
            return built_in

        def text(item: Any) -> str:
            if not isinstance(result := self.parts[part](item, self.settings), str):
                raise UserError(f"the recipe's {part} gave {type(result).__name__}, and must give text")
            return result

        return text

    def network(self, built_in: type, *arguments: Any) -> Any:
        """The recipe's subclass of `built_in` if it has one, which finds its settings in `self.settings`."""
        if (own := self.parts.get(NETWORK)) is None:
            return built_in(*arguments)
        if not issubclass(own, built_in):
            raise UserError(f"the recipe's {NETWORK} must derive from this task's {built_in.__name__}")
        return type(NETWORK, (own,), {"settings": self.settings})(*arguments)


BUILT_IN = OwnCode()
