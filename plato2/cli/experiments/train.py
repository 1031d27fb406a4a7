from pathlib import Path
from typing import Annotated

import typer

from plato2.cli._arguments import Overrides, print_json


def train(
    conf: Annotated[str, typer.Argument(help="A YAML file, or packaged settings such as cpu/task2 or paper/task1.")],
    data: Annotated[Path, typer.Argument(help="The folder of training data.")],
    out: Annotated[Path, typer.Argument(help="The run folder. Run the same command again to resume.")],
    overrides: Overrides = None,
    fleet: Annotated[bool, typer.Option("--fleet", help="Start a worker on every visible GPU.")] = False,
) -> None:
    """Train a model into OUT/model, and print its metrics."""
    from plato2.experiments import launch, run
    from plato2.experiments.recipes import load_experiment
    from plato2.training import workers

    if fleet:
        metrics = launch.train_on_fleet(conf, data, out, overrides or [])
    else:
        metrics = run.train(load_experiment(conf, overrides or []), data, out)
    if workers.leads():
        print_json(metrics)
