"""Finding a conf file and the recipe that it names."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from types import ModuleType

from pydantic import BaseModel

from plato2.config import override, parse
from plato2.errors import UserError, did_you_mean
from plato2.storage.own_code import OwnRecipe
from plato2.storage.yaml_files import read_yaml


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
    own = OwnRecipe.read(str(named)) if (named := values.pop("recipe", None)) else None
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
