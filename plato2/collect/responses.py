"""The parts of an X API v2 response that we use, from the service or from a saved file."""

import html
import re
import unicodedata
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from plato2.errors import UserError
from plato2.storage.files import read_json, read_json_lines

# What a request must ask for to fill the classes below.
FIELDS = {
    "expansions": "attachments.media_keys,author_id,geo.place_id,entities.mentions.username",
    "tweet_fields": "created_at,note_tweet",
    "media_fields": "url",
    "user_fields": "location",
    "place_fields": "country_code",
}


class Photo(NamedTuple):
    post_id: str
    position: int  # among the post's attachments, from 1
    url: str
    date: str
    account: str
    post_text: str


class Account(NamedTuple):
    account: str
    name: str
    location: str
    found_by: str


class _Part(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class _Attachments(_Part):
    media_keys: list[str] = []


class _Geo(_Part):
    place_id: str | None = None


class _LongText(_Part):
    text: str


class _Post(_Part):
    id: str = Field(pattern=r"^[0-9]{1,19}$")  # it becomes a file's name
    text: str = ""
    note_tweet: _LongText | None = None  # the whole of a text that `text` cuts short
    note_post: _LongText | None = None  # the same, as X's newer specification names it
    created_at: datetime | None = None
    author_id: str | None = None
    attachments: _Attachments = _Attachments()
    geo: _Geo = _Geo()


class _Media(_Part):
    media_key: str
    type: str
    url: str | None = None


class _User(_Part):
    id: str
    username: str
    name: str = ""
    location: str = ""


class _Place(_Part):
    id: str
    country_code: str = ""


class _Includes(_Part):
    media: list[_Media] = []
    users: list[_User] = []
    places: list[_Place] = []


class _Meta(_Part):
    newest_id: str | None = None
    next_token: str | None = None


class PostPage(_Part):
    # A look-up or a stream gives one post where a search gives a list.
    data: Annotated[list[_Post], BeforeValidator(lambda data: [data] if isinstance(data, dict) else data)] = []
    includes: _Includes = _Includes()
    meta: _Meta = _Meta()

    def photos(self) -> Iterator[Photo]:
        urls = {media.media_key: media.url for media in self.includes.media}  # only photos have one
        names = {user.id: user.username for user in self.includes.users}
        for post in self.data:
            date = post.created_at.isoformat(timespec="seconds") if post.created_at else ""
            text = html.unescape((post.note_post or post.note_tweet or post).text)  # X escapes <, > and &
            for position, key in enumerate(post.attachments.media_keys, 1):
                if url := urls.get(key):
                    yield Photo(post.id, position, url, date, names.get(post.author_id or "", ""), text)

    def lacks_addresses(self) -> bool:
        """Whether it was asked for without the fields that lead to its images."""
        unlisted = not self.includes.media and any(post.attachments.media_keys for post in self.data)
        return unlisted or any(media.type == "photo" and not media.url for media in self.includes.media)

    def accounts(self, country: str | None, locations: Sequence[str]) -> Iterator[Account]:
        """Those who posted from `country`, and the authors and the mentioned whose profile names a location."""
        places = {place.id for place in self.includes.places if place.country_code == country}
        residents = {post.author_id for post in self.data if post.geo.place_id in places}
        for user in self.includes.users:
            if user.id in residents:
                yield Account(user.username, user.name, user.location, "place")
            elif any(_names(user.location, location) for location in locations):
                yield Account(user.username, user.name, user.location, "profile")


def _names(profile: str, location: str) -> bool:
    """Chile is in "Santiago, CHILE" but not in "Chilecito". Accents don't count, nor word breaks in Chinese."""
    plain, wanted = (
        "".join(sign for sign in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(sign))
        for text in (profile, location.strip())
    )
    return bool(wanted and re.search(rf"(?<![a-z]){re.escape(wanted)}(?![a-z])", plain))


def parse_page(value: Any, place: str) -> PostPage:
    if not (isinstance(value, dict) and value.keys() & {"data", "meta", "errors"}):
        raise UserError(f'{place}: not a response of X\'s API v2, which is an object with "data" and "includes"')
    try:
        return PostPage.model_validate(value)
    except ValidationError as error:
        fault = error.errors()[0]
        field = ".".join(map(str, fault["loc"]))
        raise UserError(f"{place}: not a response of X's API v2 ({field}: {fault['msg']})") from None


def saved_pages(path: Path) -> Iterator[PostPage]:
    """From a `.json` file with a response or a list of them, or from any other file with one on each line."""
    if path.suffix.lower() != ".json":
        return (parse_page(value, f"{path}, line {number}") for number, value in read_json_lines(path))
    content = read_json(path)
    responses = content if isinstance(content, list) else [content]
    return (parse_page(value, f"{path}, response {number}") for number, value in enumerate(responses, 1))
