"""What to ask X for: a person's words, country and accounts as queries in its syntax."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from plato2.errors import UserError
from plato2.storage.files import read_text
from plato2.storage.tables import read_table

_PROFILE_ADDRESS = r"(?:https?://)?(?:www\.)?(?:x|twitter)\.com/"


class PostSearch(NamedTuple):
    query: str
    archive: bool = False
    since: datetime | None = None  # in UTC
    until: datetime | None = None
    locations: tuple[str, ...] = ()  # not sent, but a search for others must read the posts again


class Cursor(NamedTuple):
    """How far a search has got. X gives the newest posts first, so a pass runs back from `newest` to `floor`."""

    floor: str | None = None  # the newest post of the last finished pass
    newest: str | None = None
    token: str | None = None  # of the next page, while a pass is under way


def country_code(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z]{2}", text.strip()):
        raise UserError(f"--country {text}: give the two-letter code, such as CL for Chile")
    return text.strip().upper()


def image_queries(words: str, country: str | None, accounts: Sequence[str]) -> list[str]:
    """A query for each account, so that a longer list later repeats none of the work."""
    authors = [f"from:{account}" for account in accounts] or [""]
    return [f"{_query(words, country, author)} has:images -is:retweet" for author in authors]


def account_queries(words: str, country: str | None, by_profile: bool) -> list[str]:
    """X cannot search by profile, so that takes a search of all posts with the words, wherever they were made."""
    queries = [_query(words, country)]
    if by_profile and country and words.strip():
        queries.append(_query(words, None))
    return [f"{query} -is:retweet" for query in queries]


def _query(words: str, country: str | None, author: str = "") -> str:
    # The brackets keep an OR in the words from cutting off the conditions after it.
    parts = [f"({words.strip()})" if words.strip() else "", f"place_country:{country}" if country else "", author]
    if not any(parts):
        raise UserError("nothing to search for; give a query, --country or --accounts")
    return " ".join(filter(None, parts))


def read_accounts(path: Path) -> list[str]:
    """From a table with an `account` column, or a file with a name, @name or profile address on each line."""
    if path.suffix.lower() in (".csv", ".tsv"):
        entries = [(row.place, row.cells["account"]) for row in read_table(path, required=["account"])]
    else:
        entries = [(f"{path}, line {number}", line) for number, line in enumerate(read_text(path).split("\n"), 1)]
    names = []
    for place, entry in entries:
        if not (entry := unicodedata.normalize("NFKC", entry).strip()):
            continue
        if not (match := re.fullmatch(rf"(?:@|{_PROFILE_ADDRESS})?(\w{{1,15}})/?(?:\?\S*)?", entry, re.ASCII)):
            raise UserError(f'{place}: "{entry[:40]}" is no account name; give one, of up to 15 letters, digits or _')
        names.append(match[1].lower())
    if not names:
        raise UserError(f"{path}: lists no account")
    return list(dict.fromkeys(names))
