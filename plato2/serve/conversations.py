"""Conversations as HTTP and MCP take them, with their limits."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from plato2.dialogue.messages import SPEAKING_ROLES, content_text, is_silent, speaker_of
from plato2.dialogue.turn import Turn
from plato2.library import Library, UnknownEntry
from plato2.library.entry import storable
from plato2.serve.parameters import MAX_CHARACTERS, Count, Name, Text, Whole

MAX_MESSAGES = 500
MAX_EXCLUDED = 1000
NEEDS_A_MESSAGE = "needs a message whose role is user or assistant"


class Message(BaseModel):
    """In OpenAI's shape. Only the text of `user` and `assistant` messages is read."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    role: Annotated[
        Literal["user", "assistant", "system", "developer", "tool", "function"],
        BeforeValidator(lambda role: role.strip().casefold() if isinstance(role, str) else role),
    ]
    content: Annotated[str | list[dict[str, Any]] | None, Whole] = None
    name: Name | None = Field(None, description="The speaker, in a group.")
    meme: Name | None = Field(None, description="The id of the meme that was sent with this message.")
    emotion: Name | None = None

    @property
    def text(self) -> str:
        return storable(content_text(self.content, "messages"))

    @model_validator(mode="before")
    @classmethod
    def _blank_if_silent(cls, message: Any) -> Any:
        """Tool messages come in any shape. Each keeps its place for now, so that an error counts as the caller does."""
        return {"role": "tool"} if is_silent(message) else message

    @model_validator(mode="after")
    def _within_limit(self) -> "Message":
        if len(self.text) > MAX_CHARACTERS:
            raise ValueError(f"its text is longer than the limit of {MAX_CHARACTERS:,} characters")
        return self


def _spoken(messages: list[Message]) -> list[Message]:
    return [message for message in messages if message.role in SPEAKING_ROLES]


Messages = Annotated[list[Message], Field(max_length=MAX_MESSAGES), AfterValidator(_spoken)]
Excluded = Annotated[
    list[Name], Field(max_length=MAX_EXCLUDED, description="Ids to leave out, along with their near-duplicates.")
]
Share = Annotated[float, Field(ge=0, le=1, description="The share of turns that get a meme.")]
Intent = Annotated[Text, Field(description='The meme that you want, such as "a comforting hug".')]
Rating = Annotated[Literal[1, -1], Field(description="1 if the meme suited the last message, and -1 if it did not.")]


def as_turns(messages: Sequence[Message], library: Library) -> list[Turn]:
    turns = []
    for message in messages:
        meme = None
        with suppress(UnknownEntry):  # a meme may be removed in the middle of a conversation
            meme = library.get(message.meme) if message.meme else None
        turns.append(Turn(speaker_of(message.role, message.name), message.text, meme, message.emotion))
    return turns


class Conversation(BaseModel):
    """Other members, such as OpenAI's `model`, are ignored. With an `intent`, `messages` may be empty."""

    intent: Intent | None = None
    messages: Messages
    k: Count = 5
    collection: Name | None = None
    tag: Name | None = None
    exclude: Excluded | None = None
    send_rate: Share | None = None
    allow_serious: bool | None = Field(None, description="Send memes also in grief, danger or distress.")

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


class Feedback(BaseModel):
    messages: Messages
    meme: Name = Field(description="Its id.")
    rating: Rating = 1
