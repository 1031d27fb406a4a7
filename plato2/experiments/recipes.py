"""Finding a conf file and the recipe that it names."""

import hashlib
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from types import ModuleType

from pydantic import BaseModel

from plato2.config import Strict, override, parse
from plato2.errors import UserError, did_you_mean
from plato2.storage.files import read_text
from plato2.storage.yaml_files import read_yaml


@dataclass(frozen=True)
class OwnRecipe:
    """A recipe from a user's file, as it was when it was run."""

    path: Path
    source: str

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.source.encode()).hexdigest()

    def load(self) -> ModuleType:
        module = ModuleType(f"plato2_recipe_{self.digest[:16]}")
        module.__file__ = str(self.path)
        sys.modules[module.__name__] = module  # where pydantic and dataclasses look up a class's annotations
        exec(compile(self.source, self.path, "exec", dont_inherit=True), vars(module))
        settings = getattr(module, "Settings", None)
        if not (isinstance(settings, type) and issubclass(settings, Strict) and callable(getattr(module, "run", None))):
            raise UserError(
                f"{self.path}: a recipe needs a class Settings, derived from a task's, "
                "and a function run(settings, data, out); see docs/training.md"
            )
        return module


@dataclass(frozen=True)
class Experiment:
    task: str
    recipe: ModuleType
    settings: BaseModel
    own_recipe: OwnRecipe | None = None

    @property
    def runs_on_fleet(self) -> bool:
        return self.task in ("task1", "task2", "task3")


def load_experiment(conf: str | Path, overrides: Sequence[str] = ()) -> Experiment:
    """`conf` is a file, or a packaged name such as `cpu/task2`."""
    file = _conf_file(str(conf))
    values = read_yaml(file)
    if values.get("recipe"):  # a file's path starts from that file, and a command's from where it is run
        values["recipe"] = file.parent / Path(str(values["recipe"])).expanduser()
    values = override(values, overrides)
    tasks = [module.name for module in iter_modules(import_module("plato2.tasks").__path__)]
    if "task" not in values:
        raise UserError(f"{conf}: names no task; add a line such as `task: task2`")
    if (task := str(values.pop("task"))) not in tasks:
        raise UserError(f"{conf}: unknown task {task}; {did_you_mean(task, tasks)}")
    own = None
    if named := values.pop("recipe", None):
        own = OwnRecipe(path := Path(str(named)).expanduser(), read_text(path))
    recipe = own.load() if own else import_module(f"plato2.tasks.{task}")
    return Experiment(task, recipe, parse(recipe.Settings, values, conf), own)


def _conf_file(conf: str) -> Path:
    if Path(conf).is_file():
        return Path(conf)
    folder = Path(import_module("plato2.conf").__path__[0])
    packaged = {f"{file.parent.name}/{file.stem}": file for file in folder.glob("*/*.yaml")}
    if (name := conf.removesuffix(".yaml")) not in packaged:
        raise UserError(f"{conf}: neither a file nor packaged settings; {did_you_mean(name, packaged)}")
    return packaged[name]
