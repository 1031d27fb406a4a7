"""What the routes answer."""

from collections.abc import Iterable

from pydantic import BaseModel, Field

from plato2.chat.options import Settings
from plato2.library import Entry, Hit, Outcome


class ServedMeme(BaseModel):
    id: str
    url: str
    title: str
    text: str
    description: str
    tags: list[str]
    acts: list[str] = Field(description="What sending it does, the likeliest first.")
    content_rating: str = Field(description="`clean`, `rude` or `lewd`.")
    collection: str
    label: str
    labelled: bool = Field(description="Whether a person gave the label.")
    doubt: float | None
    date: str
    account: str
    file_name: str
    content_type: str
    width: int
    height: int
    animated: bool
    removed: bool
    approved: bool
    chat: str = Field(description="The chat that collected it, until it is approved.")


def fields_of(entry: Entry, prefix: str) -> dict[str, object]:
    """A `ServedMeme`'s fields, among others. `prefix` is the sub-path under which the client sees the server."""
    return vars(entry) | {"url": f"{prefix}/media/{entry.id}{'?removed=true' * entry.removed}"}


def as_memes(entries: Iterable[Entry], prefix: str) -> list[ServedMeme]:
    return [ServedMeme.model_validate(fields_of(entry, prefix)) for entry in entries]


class Result(ServedMeme):
    score: float
    match: bool = Field(description="False for filler, which is here only because nothing fits better.")
    signals: dict[str, float] = Field(description="In a suggestion, what each signal added to the score.")


def as_results(hits: Iterable[Hit], prefix: str) -> list[Result]:
    return [Result.model_validate(fields_of(hit.meme, prefix) | vars(hit)) for hit in hits]


class Results(BaseModel):
    results: list[Result]


class Listing(BaseModel):
    results: list[ServedMeme]
    total: int


class Ids(BaseModel):
    ids: list[str]


class Groups(BaseModel):
    groups: list[list[ServedMeme]]
    total: int


class Corrected(ServedMeme):
    warning: str | None = Field(description="About a label that may be misspelt.")
    undo: str | None = Field(description="For `/v1/undo`, if anything changed.")


class Changed(Ids):
    warning: str | None = None
    undo: str | None


class Undone(Ids):
    skipped: list[str] = Field(description="Those that someone has changed since, and that stay as they are.")


class Kept(ServedMeme):
    outcome: Outcome


class Skipped(BaseModel):
    file_name: str
    detail: str


class Uploaded(Kept):
    """The first image's own fields, and every image in `results`."""

    results: list[Kept]
    skipped: list[Skipped]
    warning: str | None


class Suggestion(BaseModel):
    send: bool = Field(description="Whether to send the first result.")
    reason: str | None = Field(description="Why not.")
    serious: bool = Field(description="Whether the conversation seems to be about grief, danger or distress.")
    teachable: bool = Field(description="Whether a rating could change what is sent on this turn.")
    emotion: str | None
    results: list[Result]


class Answer(Suggestion):
    reply: str


class ChatSummary(BaseModel):
    id: str
    settings: Settings
    counts: dict[str, int] = Field(description="Stored conversations, ratings of each kind, and unapproved stickers.")
    active: str | None


class ChatListing(BaseModel):
    results: list[ChatSummary]
    total: int


class Picked(BaseModel):
    time: str
    messages: list[dict[str, str]]
    intent: str | None
    meme: ServedMeme
    rating: int


class Picks(BaseModel):
    results: list[Picked]


class Recognized(BaseModel):
    label: str
    scores: dict[str, float]


class Overview(BaseModel):
    total: int
    facets: dict[str, dict[str, int]]
    models: list[str]
    send_rate: float
    acts: list[str]
    content_ratings: list[str]
    keep_days: int = Field(description="For which rated messages are stored; 0 is for good.")
