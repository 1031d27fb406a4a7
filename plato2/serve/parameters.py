"""What requests about the library may hold, with their limits."""

from functools import partial
from typing import Annotated, Any, Literal

from fastapi import HTTPException, Request, UploadFile
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from plato2.chat.options import MAX_CHAT_CHARACTERS
from plato2.errors import UserError, did_you_mean
from plato2.images.media import FORMATS, MAX_SIDE, MIN_SIDE
from plato2.library import Edit, Filter
from plato2.library.entry import storable, tidy

ZIP_PATH = "/v1/memes/zip"

MAX_RESULTS = 500
MAX_CHARACTERS = 10_000
MAX_TAGS = 100
MAX_EDITED = 10_000
MAX_ZIPPED = 50_000
MAX_LISTED = 200  # ids in an address

# JSON can carry half of a surrogate pair, as when a client cuts a message in the middle of an emoji.
Whole = BeforeValidator(lambda value: storable(value) if isinstance(value, str) else value)
Text = Annotated[str, Field(max_length=MAX_CHARACTERS), Whole]
Name = Annotated[str, Field(max_length=255), Whole]
Count = Annotated[int, Field(ge=1, le=MAX_RESULTS, description="How many results to give.")]
Side = Annotated[int, Field(ge=MIN_SIDE, le=MAX_SIDE, description="The longer one, in pixels.")]
NameList = Annotated[list[Name], Field(max_length=MAX_TAGS)]
Tags = NameList | Text
ChatId = Annotated[
    str,
    Field(min_length=1, max_length=MAX_CHAT_CHARACTERS, pattern=r"\S", description="Any id of your choice."),
    Whole,
    BeforeValidator(lambda id: str(id) if type(id) is int else id),
]


def _tidied(field: str, written: Any) -> str:
    try:
        return tidy(field, written)
    except UserError as error:
        raise ValueError(error) from None


Day = Annotated[Name, AfterValidator(partial(_tidied, "date"))]
Act = Annotated[Name, AfterValidator(partial(_tidied, "acts"))]
Acts = Annotated[Tags, AfterValidator(partial(_tidied, "acts"))]
ContentRating = Annotated[Name, AfterValidator(partial(_tidied, "content_rating"))]


class Fields(BaseModel):
    """A field that is passed over would look as if it had worked, so each unknown one is refused."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _all_known(cls, given: Any) -> Any:
        for name in given if isinstance(given, dict) else ():
            if name not in cls.model_fields:
                hint = did_you_mean(name[:100], cls.model_fields)
                raise ValueError(f"{storable(name[:100])}: is not a field of this request; {hint}")
        return given


async def no_stray_query(request: Request) -> None:
    """For the routes that take no parameters in their address, which would pass over any."""
    if request.query_params and not request.scope["route"].dependant.query_params:
        raise HTTPException(422, f"{next(iter(request.query_params))[:100]}: this route takes nothing in its address")


class Filters(Fields):
    """Where a filter is given several times, any of its values will do."""

    collection: NameList = []
    label: Name | None = None
    tag: NameList = []
    exclude_tags: NameList = []
    act: list[Act] = Field([], max_length=MAX_TAGS)
    content_rating: list[ContentRating] = Field([], max_length=MAX_TAGS)
    approved: bool | None = Field(None, description="False for what chats have collected and nobody has approved.")
    chat: Name | None = Field(None, description="Only the unapproved stickers of this chat.")
    account: Name | None = None
    since: Day | None = None
    until: Day | None = None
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
    id: list[Name] = Field([], max_length=MAX_LISTED, description="Just these, in this order, in place of a page.")


class Doubtful(Selection):
    labeller: Name = Field("", description="Any name. What one labeller is given, others are not, for two minutes.")


class Search(Selection):
    fold_duplicates: bool = False


class TextSearch(Search):
    q: Text = Field(pattern=r"\S")


class Corrections(Fields):
    """What is left out stays as it is. `null` restores what was computed."""

    title: Text | None = None
    text: Text | None = None
    description: Text | None = None
    tags: Tags | None = None
    label: Name | None = None
    collection: Name | None = None
    acts: Acts | None = None
    content_rating: ContentRating | None = None


class Upload(Corrections):
    file: list[UploadFile] = Field(description="One or more images or packs.")
    restore: bool = Field(False, description="Whether an image that was removed comes back.")
    chat: ChatId | None = Field(None, description="The chat that collects it, and alone has it until it is approved.")
    emoji: Name = Field("", description="What the platform says of a new sticker. It becomes a tag.")

    @property
    def corrections(self) -> dict[str, Any]:
        return self.model_dump(include=set(Corrections.model_fields), exclude_none=True)


class Changes(Corrections):
    add_tags: Tags = Field([], description="Unlike `tags`, these keep what someone else has added.")
    remove_tags: Tags = []
    approved: bool | None = Field(None, description="True lets a collected sticker go to every chat.")

    def as_edit(self, removed: bool | None = None, expected: BaseModel | None = None) -> Edit:
        corrections = self.model_dump(include=set(Corrections.model_fields), exclude_unset=True)
        shown = expected.model_dump(exclude_none=True) if expected else {}
        return Edit(corrections, self.add_tags, self.remove_tags, removed, shown, self.approved)


class Expected(Fields):
    """Fields as the client last saw them. If one differs now, nothing is changed."""

    title: str | None = None
    text: str | None = None
    description: str | None = None
    tags: list[str] | str | None = None
    label: str | None = None
    collection: str | None = None
    acts: Acts | None = None
    content_rating: ContentRating | None = None
    labelled: bool | None = None


class ChangesToOne(Changes):
    expected: Expected | None = None


class ChangesToMany(Changes):
    ids: list[Name] = Field(max_length=MAX_EDITED, description="Unknown ones are passed over.")
    removed: bool | None = Field(None, description="True removes them, and false brings them back.")


class Copies(Fields):
    keep: Name
    others: list[Name] = Field(max_length=MAX_EDITED)


class Merges(Fields):
    groups: list[Copies] = Field(max_length=MAX_EDITED)


class Undo(Fields):
    undo: Name = Field(description="From the answer to the change.")


class Lookup(Fields):
    removed: bool = Field(False, description="Also if the meme was removed.")


class MediaOptions(Lookup):
    format: Annotated[Literal[FORMATS] | None, BeforeValidator(lambda name: name.lower() or None)] = None  # type: ignore[valid-type]
    side: Annotated[Side | None, BeforeValidator(lambda side: side or None)] = None
    still: bool = Field(False, description="One frame of an animation.")
    download: bool = Field(False, description="As an attachment, under its file's name.")
