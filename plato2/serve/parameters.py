"""What requests about the library may hold, with their limits."""

from typing import Annotated, Literal

from fastapi import UploadFile
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from plato2.errors import UserError
from plato2.images.media import FORMATS, MAX_SIDE, MIN_SIDE
from plato2.library import Filter
from plato2.library.editing import Edit
from plato2.library.entry import storable, tidy

MAX_RESULTS = 500
MAX_CHARACTERS = 10_000
MAX_TAGS = 100
MAX_EDITED = 10_000
MAX_ZIPPED = 50_000

# JSON can carry half of a surrogate pair, as when a client cuts a message in the middle of an emoji.
Whole = BeforeValidator(lambda value: storable(value) if isinstance(value, str) else value)
Text = Annotated[str, Field(max_length=MAX_CHARACTERS), Whole]
Name = Annotated[str, Field(max_length=255), Whole]
Count = Annotated[int, Field(ge=1, le=MAX_RESULTS, description="How many results to give.")]
Side = Annotated[int, Field(ge=MIN_SIDE, le=MAX_SIDE, description="The longer one, in pixels.")]
Tags = Annotated[list[Name], Field(max_length=MAX_TAGS)] | Text


def _day(written: str) -> str:
    try:
        return tidy("date", written)
    except UserError as error:
        raise ValueError(error) from None


class Filters(BaseModel):
    collection: Name | None = None
    label: Name | None = None
    tag: Name | None = None
    account: Name | None = None
    since: Annotated[Name, AfterValidator(_day)] | None = None
    until: Annotated[Name, AfterValidator(_day)] | None = None
    textless: bool = Field(False, description="Only those with no title, text, description or tag.")
    labelled: bool | None = Field(None, description="Whether a person gave the label.")
    removed: bool = Field(False, description="The removed memes, in place of the others.")

    @property
    def where(self) -> Filter:
        return Filter(**self.model_dump(include=set(Filters.model_fields)))


class Ordered(Filters):
    order: Literal["oldest", "newest"] = Field("oldest", description="Which come first, by when they were added.")


class Selection(Filters):
    k: Count = 10


class Page(Selection):
    offset: int = Field(0, ge=0, le=2**31)


class OrderedPage(Page, Ordered):
    pass


class Search(Selection):
    fold_duplicates: bool = False


class TextSearch(Search):
    q: Text = Field(pattern=r"\S")


class Corrections(BaseModel):
    """What is left out stays as it is. `null` restores what was computed."""

    model_config = ConfigDict(extra="forbid")

    title: Text | None = None
    text: Text | None = None
    description: Text | None = None
    tags: Tags | None = None
    label: Name | None = None
    collection: Name | None = None


class Upload(Corrections):
    file: list[UploadFile] = Field(description="One or more images or packs.")
    restore: bool = Field(True, description="Whether an image that was removed comes back.")


class Changes(Corrections):
    add_tags: Tags = Field([], description="Unlike `tags`, these keep what someone else has added.")
    remove_tags: Tags = []

    def as_edit(self, removed: bool | None = None, expected: BaseModel | None = None) -> Edit:
        corrections = self.model_dump(include=set(Corrections.model_fields), exclude_unset=True)
        shown = expected.model_dump(exclude_none=True) if expected else {}
        return Edit(corrections, self.add_tags, self.remove_tags, removed, shown)


class Expected(BaseModel):
    """Fields as the client last saw them. If one differs now, nothing is changed."""

    model_config = ConfigDict(extra="forbid")

    title: str | None = None
    text: str | None = None
    description: str | None = None
    tags: list[str] | str | None = None
    label: str | None = None
    collection: str | None = None
    labelled: bool | None = None


class ChangesToOne(Changes):
    expected: Expected | None = None


class ChangesToMany(Changes):
    ids: list[Name] = Field(max_length=MAX_EDITED, description="Unknown ones are passed over.")
    removed: bool | None = Field(None, description="True removes them, and false brings them back.")


class MediaOptions(BaseModel):
    format: Annotated[Literal[FORMATS] | None, BeforeValidator(lambda name: name.lower() or None)] = None  # type: ignore[valid-type]
    side: Annotated[Side | None, BeforeValidator(lambda side: side or None)] = None
    still: bool = Field(False, description="One frame of an animation.")
    download: bool = Field(False, description="As an attachment, under its file's name.")
    removed: bool = Field(False, description="Also if the meme was removed.")
