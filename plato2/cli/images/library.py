import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, TypeAlias

from typer import Argument, Exit, Option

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
    "approve": "ID…",
    "backup": "FILE",
    "check": "",
}
Action: TypeAlias = Literal[tuple(_ARGUMENTS)]  # type: ignore[valid-type]


def library(
    file: options.LibraryFile,
    action: Annotated[Action, Argument(metavar="ACTION", help="One of those above.")] = "info",
    arguments: Annotated[list[str] | None, Argument(help="What the action takes.")] = None,
    k: Annotated[int, Option("-k", help="How many doubtful images.")] = 100,
    collection: options.Collection = None,
    label: options.Label = None,
    tag: options.Tag = None,
    account: options.Account = None,
    since: options.Since = None,
    until: options.Until = None,
    post_text: options.PostText = None,
    act: options.Act = None,
    content_rating: options.ContentRating = None,
    unapproved: options.Unapproved = False,
    textless: options.Textless = False,
    removed: options.Removed = False,
) -> None:
    """Inspect, export and correct a library.

    \b
    info                 counts by collection, label, tag, act, content rating…
    export FILE          every image, as .csv or .jsonl
    doubtful FILE        a table of the images most worth labelling
    duplicates           a JSON line for each group of near-duplicates
    templates            the same for variants of one picture
    set ID FIELD=VALUE…  correct title, text, description, tags, label, acts, content_rating…
    add IMAGE…           copy images in; those that you removed stay so
    remove ID…           hide images; their files stay
    restore ID…          undo that; `export FILE --removed` lists them
    approve ID…          let stickers that one chat collected go to all
    backup FILE          a whole copy, with the uploads in FILE.uploads; it may be served meanwhile
    check                find damaged vectors and missing files, and mend what can be
    """
    from plato2.library import Filter, Library

    given, takes = arguments or [], _ARGUMENTS[action]
    if len(given) < len(takes.split()) or (len(given) > len(takes.split()) and not takes.endswith("…")):
        raise UserError(f"write: plato2 library LIBRARY {action} {takes}".strip())
    where = Filter(collection, label, tag, account, since, until, post_text, textless, removed=removed, act=act)
    where = replace(where, content_rating=content_rating, approved=False if unapproved else None)
    if where != Filter() and action not in ("export", "doubtful", "duplicates", "templates"):
        raise UserError(f"{action} takes no filters; to change a field, write: set ID label=meme")
    with Library.load(file) as opened:
        match action:
            case "info":
                _show({"images": len(opened), **opened.facets()})
            case "export":
                print(f"{given[0]}: {opened.export(given[0], where)} images")
            case "doubtful":
                count = opened.export_doubtful(given[0], k, where)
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
            case "approve":
                for id in given:
                    _show(vars(opened.approve(id)))
            case "backup":
                opened.backup(given[0])
                print(f"{given[0]}: a backup of {file}")
            case "check":
                problems = opened.check()
                for problem in problems:
                    print(f"{problem.image}: {problem.fault}{'; mended' * problem.mended}")
                mended = sum(problem.mended for problem in problems)
                print(f"{file}: {len(problems)} problems, {mended} mended" if problems else f"{file}: no damage found")
                raise Exit(int(mended < len(problems)))


def _correction(item: str) -> tuple[str, str | None]:
    field, equals, value = item.partition("=")
    if not equals:
        raise UserError(f'"{item}" is not a correction; write FIELD=VALUE, such as tags=cat,happy')
    return field.strip().lower(), None if value == "null" else value


def _show(value: object) -> None:
    print(json.dumps(value, ensure_ascii=False))
