from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from plato2.cli._arguments import print_json
from plato2.errors import UserError

_USAGE = {"sheet": "SUBMISSION… -o SHEET --key KEY", "score": "SHEET… --key KEY [-o SCORES]", "labels": "TABLE…"}


def rate(
    action: Annotated[Literal["sheet", "score", "labels"], Argument(metavar="ACTION", help="One of those above.")],
    files: Annotated[list[Path], Argument(help="What the action takes.")],
    out: Annotated[
        Path | None, Option("--output", "-o", help="The sheet to write, as CSV, or the scores, as JSON.")
    ] = None,
    key: Annotated[Path | None, Option(help="Which system gave each reply. Keep it from the raters.")] = None,
    cases: Annotated[int, Option(min=1, help="How many cases go on the sheet.")] = 100,
    seed: Annotated[int, Option(min=0, help="Decides the cases and their order.")] = 0,
) -> None:
    """Have people rate replies blind, and measure how well they agree.

    \b
    sheet SUBMISSION… -o SHEET --key KEY   a shuffled sheet of Task 1 replies
    score SHEET… --key KEY                 scores and α, from a sheet per rater
    labels TABLE…                          agreement between tables of image labels
    """
    from plato2.experiments.labelling import label_agreement
    from plato2.experiments.rating import score_sheets, write_sheet
    from plato2.storage.files import write_json

    if action == "sheet" and out and key:
        if out.suffix.lower() != ".csv":
            raise UserError(f"{out}: the sheet is CSV; end its name with .csv")
        rows = write_sheet(files, out, key, cases, seed)
        print(f"{out}: {rows} replies to rate from 1 to 5. Give each rater a copy, and keep {key} from them")
    elif action == "score" and key:
        if out and (out.suffix.lower() != ".json" or out.resolve() in [path.resolve() for path in (key, *files)]):
            raise UserError(f"{out}: the scores need a .json file of their own, such as OUT/ratings.json")
        print_json(scores := score_sheets(files, key))
        if out:
            write_json(out, scores)
    elif action == "labels" and not (out or key):
        print_json(label_agreement(files))
    else:
        raise UserError(f"write: plato2 rate {action} {_USAGE[action]}")
