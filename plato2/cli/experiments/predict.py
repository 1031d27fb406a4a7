from pathlib import Path
from typing import Annotated

import typer

from plato2.cli._arguments import Overrides, print_json


def predict(
    model: Annotated[str, typer.Argument(help="A model folder of Task 1, 2 or 3, or an OpenAI-compatible address.")],
    task_file: Annotated[Path, typer.Argument(help="The cases to answer, in MOD's layout.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Where to write the submission.")],
    overrides: Overrides = None,
    recipe: Annotated[Path | None, typer.Option(help="The recipe file to run, if the model needs its code.")] = None,
) -> None:
    """Answer a task file, in the official submission layout.

    An address, such as http://localhost:8080/v1, needs model=NAME, and takes data=FOLDER, shots=N and
    meme_input=picture. Its key goes in PLATO2_LLM_KEY.
    """
    from plato2.config import override, parse
    from plato2.experiments import predict

    if model.lower().startswith(("http://", "https://")):
        from plato2.experiments.llm import LlmSettings, predict_with_llm

        settings = parse(LlmSettings, override({}, overrides or []), "predict")
        print_json(predict_with_llm(model, task_file, output, settings))
    else:
        predict.predict(Path(model), task_file, output, overrides or [], recipe)
