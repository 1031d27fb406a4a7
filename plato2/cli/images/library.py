import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from plato2.cli.images import _library as options
from plato2.errors import UserError

_ARGUMENTS = {
    "info": "",
    "export": "FILE",
    "doubtful": "FILE",
    "duplicates": "",
    "templates": "",
    "set": "ID FIELD=VALUE…",
    "add": "IMAGE…",
    "remove": "ID…",
    "restore": "ID…",
}


def library(
    file: options.LibraryFile,
    action: Annotated[
        Literal["info", "export", "doubtful", "duplicates", "templates", "set", "add", "remove", "restore"],
        Argument(metavar="ACTION", help="One of those above."),
    ] = "info",
    arguments: Annotated[list[str] | None, Argument(help="What the action takes.")] = None,
    k: Annotated[int, Option("-k", help="How many doubtful images.")] = 100,
    collection: options.Collection = None,
    label: options.Label = None,
    tag: options.Tag = None,
    account: options.Account = None,
    since: options.Since = None,
    until: options.Until = None,
    post_text: options.PostText = None,
    textless: Annotated[
        bool, Option("--textless", help="Only images with no text.", rich_help_panel="Filters")
    ] = False,
    removed: Annotated[bool, Option("--removed", help="The removed images.", rich_help_panel="Filters")] = False,
) -> None:
    """Inspect, export and correct a library.

    \b
    info                 counts by collection, label, tag and account
    export FILE          every image, as .csv or .jsonl
    doubtful FILE        a table of the images most worth labelling
    duplicates           a JSON line for each group of near-duplicates
    templates            the same for variants of one picture
    set ID FIELD=VALUE…  correct title, text, description, tags, label…
    add IMAGE…           copy images in, or bring removed ones back
    remove ID…           hide images; their files stay
    restore ID…          undo that; `export FILE --removed` lists them
    """
    from plato2.library import Filter, Library
    from plato2.library.tables import LABELLING_COLUMNS, export_table

    given, takes = arguments or [], _ARGUMENTS[action]
    if len(given) < len(takes.split()) or (len(given) > len(takes.split()) and not takes.endswith("…")):
        raise UserError(f"write: plato2 library LIBRARY {action} {takes}".strip())
    where = Filter(collection, label, tag, account, since, until, post_text, textless, removed=removed)
    if where != Filter() and action in ("info", "set", "add", "remove", "restore"):
        raise UserError(f"{action} takes no filters; to change a field, write: set ID label=meme")
    with Library.load(file) as opened:
        match action:
            case "info":
                _show({"images": len(opened), **opened.facets()})
            case "export":
                print(f"{given[0]}: {opened.export(given[0], where)} images")
            case "doubtful":
                if Path(given[0]).exists():
                    raise UserError(f"{given[0]}: already exists, and may hold labels; name another file")
                rows = opened._store.rows([entry.id for entry in opened.doubtful(k, where)], removed_too=True)
                count = export_table(opened._store, list(rows.values()), Path(given[0]), LABELLING_COLUMNS)
                print(f"{given[0]}: {count} images; fill in `label`, then give it to `plato2 index --table`")
            case "duplicates" | "templates":
                for group in opened.groups(action == "templates", where):
                    _show({"ids": [entry.id for entry in group], "images": [entry.image for entry in group]})
            case "set":
                _show(vars(opened.correct(given[0], **dict(map(_correction, given[1:])))))
            case "add":
                for image in given:
                    _show(vars(opened.add(Path(image))))
            case "remove":
                for entry in [opened.get(id) for id in dict.fromkeys(given)]:  # all are known before any goes
                    opened.remove(entry.id)
            case "restore":
                for id in given:
                    _show(vars(opened.restore(id)))


def _correction(item: str) -> tuple[str, str | None]:
    field, equals, value = item.partition("=")
    if not equals:
        raise UserError(f'"{item}" is not a correction; write FIELD=VALUE, such as tags=cat,happy')
    return field.strip().lower(), None if value == "null" else value


def _show(value: object) -> None:
    print(json.dumps(value, ensure_ascii=False))
