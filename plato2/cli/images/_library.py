"""Options and output that the library's commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

_PANEL = "Filters"

LibraryFile = Annotated[Path, Argument(metavar="LIBRARY", help="A file made by `plato2 index`.", readable=False)]
Collection = Annotated[str | None, Option(help="Only this collection.", rich_help_panel=_PANEL)]
Label = Annotated[str | None, Option(help="Only this label, such as meme.", rich_help_panel=_PANEL)]
Tag = Annotated[str | None, Option(help="Only images with this tag.", rich_help_panel=_PANEL)]
Account = Annotated[str | None, Option(help="Only this account's posts.", rich_help_panel=_PANEL)]
Since = Annotated[str | None, Option(help="Only posts of this day or later: 2024-01-31.", rich_help_panel=_PANEL)]
Until = Annotated[str | None, Option(help="Only posts of this day or earlier.", rich_help_panel=_PANEL)]
PostText = Annotated[str | None, Option(help="Only posts that contain this text.", rich_help_panel=_PANEL)]
Act = Annotated[str | None, Option(help="Only stickers that do this, such as thanks.", rich_help_panel=_PANEL)]
ContentRating = Annotated[str | None, Option(help="Only this rating: clean, rude or lewd.", rich_help_panel=_PANEL)]
Unapproved = Annotated[bool, Option("--unapproved", help="Only stickers that await approval.", rich_help_panel=_PANEL)]
Textless = Annotated[bool, Option("--textless", help="Only images with no text.", rich_help_panel=_PANEL)]
Removed = Annotated[bool, Option("--removed", help="The removed images.", rich_help_panel=_PANEL)]
