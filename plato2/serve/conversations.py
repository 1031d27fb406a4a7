"""Conversations as HTTP and MCP take them, with their limits."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal, cast

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from plato2.chat import SuggestOptions
from plato2.dialogue.messages import SPEAKING_ROLES, is_silent, role_of, said_in, speaker_of
from plato2.dialogue.turn import Turn
from plato2.errors import UserError
from plato2.library import Library, UnknownEntry
from plato2.serve.parameters import MAX_CHARACTERS, ChatId, ContentRating, Count, Fields, Name, NameList, Text, Whole

MAX_MESSAGES = 500
MAX_EXCLUDED = 1000
NEEDS_A_MESSAGE = "needs a message whose role is user or assistant"


class Message(BaseModel):
    """In OpenAI's shape. Only the text of `user` and `assistant` messages is read."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    role: Literal["user", "assistant", "system", "developer", "tool", "function"]
    content: Annotated[str | list[dict[str, Any]] | None, Whole] = None
    name: Name | None = Field(None, description="The speaker, in a group.")
    meme: Name | None = Field(None, description="The id of the meme that was sent with this message.")
    emotion: Name | None = None

    @model_validator(mode="before")
    @classmethod
    def _as_plain_text(cls, message: Any) -> Any:
        """Tool messages come in any shape. Each keeps its place for now, so that an error counts as the caller does."""
        if is_silent(message):
            return {"role": "tool"}
        if isinstance(message, dict) and "role" in message:
            message = message | {"role": role_of(message)}
            with suppress(UserError):  # the field's own check then names the fault
                return message | {"content": said_in(message, "messages")}
        return message


def _spoken(messages: list[Message]) -> list[Message]:
    spoken = [message for message in messages if message.role in SPEAKING_ROLES]
    if spoken and len(spoken[-1].content or "") > MAX_CHARACTERS:
        raise ValueError(f"the last one's text is longer than the limit of {MAX_CHARACTERS:,} characters")
    return spoken


Messages = Annotated[list[Message], Field(max_length=MAX_MESSAGES), AfterValidator(_spoken)]
Excluded = Annotated[
    list[Name], Field(max_length=MAX_EXCLUDED, description="Ids to leave out, along with their near-duplicates.")
]
Share = Annotated[float, Field(ge=0, le=1, description="The share of turns that get a meme.")]
Intent = Annotated[Text, Field(description='The meme that you want, such as "a comforting hug".')]
Rating = Annotated[Literal[1, 0, -1], Field(description="1 if the meme suited, -1 if it did not, and 0 to withdraw.")]
Names = Annotated[NameList | Name, Field(description="One name or several.")]
Allowed = Annotated[
    list[ContentRating], Field(max_length=10, description="Content ratings to send besides `clean`: `rude`, `lewd`.")
]


def as_turns(messages: Sequence[Message], library: Library, chat: str | None) -> list[Turn]:
    """An over-long message is cut. A meme that was removed meanwhile, or is another chat's alone, is passed over."""
    turns = []
    for message in messages:
        meme = None
        with suppress(UnknownEntry):
            meme = library.get(message.meme) if message.meme else None
        if meme and chat and meme.chat not in ("", chat):
            meme = None
        text = str(message.content or "")[:MAX_CHARACTERS]
        turns.append(Turn(speaker_of(message.role, message.name), text, meme, message.emotion))
    return turns


class Talk(Fields):
    """With an `intent`, `messages` may be left out."""

    intent: Intent | None = None
    messages: Messages
    chat: ChatId | None = None

    @model_validator(mode="before")
    @classmethod
    def _intent_alone(cls, body: Any) -> Any:
        return {"messages": [], **body} if isinstance(body, dict) and body.get("intent") else body

    @field_validator("messages")
    @classmethod
    def _something_to_go_by(cls, messages: list[Message], earlier: ValidationInfo) -> list[Message]:
        if not (messages or (earlier.data.get("intent") or "").strip()):
            raise ValueError(NEEDS_A_MESSAGE)
        return messages


class Conversation(Talk):
    k: Count = 5
    collection: Names | None = None
    tag: Names | None = None
    exclude_tags: Names | None = None
    exclude: Excluded | None = None
    send_rate: Share | None = None
    allow: Allowed | None = None
    allow_serious: bool | None = Field(None, description="Send memes also in grief, danger or distress.")

    @property
    def options(self) -> SuggestOptions:
        return cast(SuggestOptions, self.model_dump(exclude={"messages", "k"}) | {"top_k": self.k})


class Feedback(Talk):
    meme: Name = Field(description="Its id.")
    rating: Rating = 1


class ChatSettings(Fields):
    """What is left out stays as it is. `null` restores the default."""

    send_rate: Share | None = None
    collections: Names | None = None
    exclude_tags: Names | None = None
    allow: Allowed | None = None
    off: bool | None = None
    share: bool | None = Field(None, description="What it teaches from now on applies in every chat.")


class ChatPage(Fields):
    q: Name = Field("", description="A part of the id.")
    k: Count = 100
    offset: int = Field(0, ge=0, le=2**31)
