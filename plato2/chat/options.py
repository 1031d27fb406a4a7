"""What a caller may ask of one suggestion, and what may be set for a chat."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypedDict

from plato2.acts.names import CONTENT_RATINGS
from plato2.chat.gist import MAX_CHARACTERS
from plato2.errors import UserError, check_top_k, did_you_mean
from plato2.library.entry import storable

MAX_CHAT_CHARACTERS = 255

Names = str | Sequence[str]


class SuggestOptions(TypedDict, total=False):
    top_k: int
    collection: Names | None  # any of them
    exclude: Collection[str]  # ids
    send_rate: float | None  # in place of the chat's own
    intent: str | None  # what the meme should say or show, such as "a comforting hug"; it skips the send rate
    tag: Names | None  # any of them
    exclude_tags: Names | None
    allow: Names | None  # the content ratings that may be sent besides `clean`
    allow_serious: bool  # send even in grief, danger or distress
    chat: str | int | None  # an id of the caller's choice


@dataclass(frozen=True)
class Settings:
    """A chat's. A request may name another send rate, and can only narrow the rest."""

    send_rate: float | None = None
    collections: tuple[str, ...] = ()  # none means all
    exclude_tags: tuple[str, ...] = ()
    allow: tuple[str, ...] | None = None  # `None` leaves it to each request
    off: bool = False
    share: bool = False  # what it teaches applies in every chat

    @classmethod
    def of(cls, written: dict[str, Any]) -> "Settings":
        """`None` stands for the default."""
        return cls(**_checked(written, list(vars(cls()))))


@dataclass(frozen=True)
class Options:
    """`SuggestOptions`, checked and with every value settled."""

    send_rate: float
    top_k: int = 5
    collection: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    intent: str = ""
    tag: tuple[str, ...] = ()
    exclude_tags: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    allow_serious: bool = False
    chat: str = ""  # each has its own send rate
    chat_collections: tuple[str, ...] = ()

    @classmethod
    def of(cls, asked: SuggestOptions, settings: Settings, send_rate: float) -> "Options":
        given = _checked(dict(asked), list(SuggestOptions.__annotations__))
        options = replace(cls(send_rate if settings.send_rate is None else settings.send_rate), **given)
        check_top_k(options.top_k)
        if settings.allow is not None:
            allow = tuple(name for name in settings.allow if name in given.get("allow", settings.allow))
            options = replace(options, allow=allow)
        return replace(
            options,
            intent=checked_intent(options.intent),
            chat=checked_chat(asked.get("chat")),
            exclude_tags=options.exclude_tags + settings.exclude_tags,
            chat_collections=settings.collections,
        )


def _checked(written: dict[str, Any], known: Sequence[str]) -> dict[str, Any]:
    """Less what is `None`, and with one name or several as a tuple."""
    for name in written.keys() - known:
        raise UserError(f'there is no option "{name}"; {did_you_mean(name, known)}')
    given = {name: value for name, value in written.items() if value is not None}
    for name in given.keys() & {"collection", "collections", "tag", "exclude_tags", "exclude", "allow"}:
        given[name] = tuple(filter(None, [given[name]] if isinstance(given[name], str) else given[name]))
    for rating in set(given.get("allow", ())) - set(CONTENT_RATINGS):
        raise UserError(f'allow: "{rating}" is not a content rating; {did_you_mean(rating, CONTENT_RATINGS)}')
    checked_rate(given.get("send_rate", 0))
    return given


def checked_rate(send_rate: float) -> float:
    if not 0 <= send_rate <= 1:
        raise UserError(f"the send rate is {send_rate}; give a share from 0 to 1, such as 0.3")
    return send_rate


def checked_intent(intent: str | None) -> str:
    return storable((intent or "")[:MAX_CHARACTERS]).strip()


def checked_chat(chat: str | int | None) -> str:
    """`None` is the owner. An empty id is refused, as a slip would otherwise let a chat speak for the owner."""
    if chat is None:
        return ""
    if not (id := storable(str(chat))).strip() or len(id) > MAX_CHAT_CHARACTERS:
        raise UserError(f"a chat's id must have from 1 to {MAX_CHAT_CHARACTERS} characters")
    return id
