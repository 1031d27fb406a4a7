from pathlib import Path
from typing import Annotated

import typer


def convert(
    source: Annotated[
        str, typer.Argument(help="A Knover folder, a plato-2 .pdparams, or a PaddleNLP or Hugging Face name or folder.")
    ],
    out: Annotated[Path, typer.Argument(help="The model folder to create.")],
    config: Annotated[Path | None, typer.Option(help="Knover's JSON file. The official sizes need none.")] = None,
    vocab: Annotated[Path | None, typer.Option(help="Knover's vocab.txt, unless it is beside the weights.")] = None,
    spm: Annotated[Path | None, typer.Option(help="Knover's spm.model, unless it is beside the weights.")] = None,
    lower_case: Annotated[
        bool | None, typer.Option("--lower-case/--keep-case", help="By default, only PLATO-2 32L lower-cases.")
    ] = None,
) -> None:
    """Turn another project's checkpoint into a model folder, or copy one of ours together with its base."""
    from plato2 import checkpoints

    kind = checkpoints.convert(source, out, checkpoints.Companions(config, vocab, spm, lower_case))
    print(f"{out}: {kind}")
    if (out / "evaluator").exists():
        print(f"{out / 'evaluator'}: evaluator")
