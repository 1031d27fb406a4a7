"""The routes for conversations: a meme, a reply and feedback; and those for each chat's own affairs."""

import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated
from urllib.parse import unquote

from fastapi import APIRouter, Depends, HTTPException, Query
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from plato2.chat import Chat, Response
from plato2.chat.chats import Chats
from plato2.chat.gist import said_lately
from plato2.chat.learning.recording import Rated
from plato2.chat.options import checked_chat
from plato2.chat.tone import ALWAYS_ENCODED
from plato2.dialogue.turn import Turn
from plato2.errors import UserError
from plato2.serve import answers, conversations
from plato2.serve.conversations import as_turns
from plato2.serve.guard import IsBot, not_for_bots
from plato2.serve.metrics import Metrics
from plato2.serve.proxy import Prefix
from plato2.serve.work_queue import BatchQueue, WorkQueue

_BOTS_SETTINGS = {"send_rate", "off"}


def conversation_routes(chat: Chat, writes: WorkQueue, metrics: Metrics) -> APIRouter:
    router, queue = APIRouter(tags=["chat"]), WorkQueue("conversations")

    def read_ahead(bodies: list[conversations.Conversation]) -> None:
        recent = (body.messages[-ALWAYS_ENCODED:] for body in bodies if not chat.chats.settings(body.chat).off)
        chat.read_ahead([str(message.content) for messages in recent for message in messages if message.content])

    reading = BatchQueue("conversations", read_ahead)

    async def ask(method: Callable[..., Response], body: conversations.Conversation, prefix: str) -> dict[str, object]:
        def answer() -> Response:
            with chat.library.suspecting_damage():
                return method(as_turns(body.messages, chat.library, body.chat), **body.options)

        await reading.run([body])
        response = await queue.run(answer)
        metrics.suggestions.labels(response.reason or "sent").inc()
        return vars(response) | {"results": answers.as_results(response.results, prefix)}

    @router.post("/v1/suggest", response_model=answers.Suggestion)
    async def suggest(body: conversations.Conversation, prefix: Prefix) -> dict[str, object]:
        """Memes to go with the last message, or with `intent`, and whether to send the first."""
        return await ask(chat.suggest, body, prefix)

    @router.post("/v1/chat", response_model=answers.Answer)
    async def reply(body: conversations.Conversation, prefix: Prefix) -> dict[str, object]:
        """A reply to the last message, and memes to go with it."""
        if not chat.responder:
            detail = "this route needs a model: start the server with --responder MODEL; /v1/suggest needs none"
            raise HTTPException(409, detail)
        if not body.messages:
            raise HTTPException(422, f"messages: {conversations.NEEDS_A_MESSAGE}")
        return await ask(chat.respond, body, prefix)

    @router.post("/v1/feedback", status_code=204)
    async def feedback(body: conversations.Feedback, bot: IsBot) -> None:
        """Record that a meme suited the last message or the `intent`, or did not. The next suggestion reflects it."""
        if bot and not body.chat:
            raise not_for_bots("give feedback without a `chat`")

        def record() -> None:
            turns = as_turns(body.messages, chat.library, body.chat)
            if not ((body.intent or "").strip() or said_lately(Rated.by_caller(turns, "", 0, 0).turns)):
                raise HTTPException(422, "messages: none has any text, so there is nothing to learn from")
            chat.feedback(turns, body.meme, body.rating, chat=body.chat, intent=body.intent)

        await writes.run(record)

    return router


async def _decoded(id: str) -> str:
    try:
        return checked_chat(unquote(id))
    except UserError as error:
        raise HTTPException(422, str(error)) from None


ChatInPath = Annotated[str, Depends(_decoded)]


def each_chats_routes(chats: Chats, writes: WorkQueue) -> APIRouter:
    router = APIRouter(prefix="/v1/chats", tags=["chats"])

    def summary(chat: str) -> answers.ChatSummary:
        return answers.ChatSummary(**vars(chats.get(chat)))

    @router.get("")
    def list_chats(asked: Annotated[conversations.ChatPage, Query()]) -> answers.ChatListing:
        """The most lately active first."""
        ids = [id for id in chats.ids() if asked.q.casefold() in id.casefold()]
        return answers.ChatListing(total=len(ids), results=list(map(summary, ids[asked.offset :][: asked.k])))

    @router.get("/{id}")
    def read_chat(chat: ChatInPath) -> answers.ChatSummary:
        """Its settings, and how much of it is stored."""
        return summary(chat)

    @router.patch("/{id}")
    async def change_chat(chat: ChatInPath, body: conversations.ChatSettings, bot: IsBot) -> answers.ChatSummary:
        """Change its settings."""
        if bot and (barred := sorted(body.model_fields_set - _BOTS_SETTINGS)):
            raise not_for_bots(f"change `{barred[0]}`")
        await writes.run(lambda: chats.change(chat, **body.model_dump(exclude_unset=True)))
        return await writes.run(lambda: summary(chat))

    @router.delete("/{id}", status_code=204)
    async def erase_chat(chat: ChatInPath) -> None:
        """Erase its messages, what was learnt from them and its unapproved stickers, for good. Its settings stay."""
        await writes.run(lambda: chats.erase(chat))

    @router.post("/{id}/adopt")
    async def adopt(chat: ChatInPath) -> answers.ChatSummary:
        """What it has taught so far applies in every chat from now on."""
        await writes.run(lambda: chats.adopt(chat))
        return await writes.run(lambda: summary(chat))

    @router.get("/{id}/picks")
    def picks(chat: ChatInPath, prefix: Prefix) -> answers.Picks:
        """What it was lately told to send, the newest first. Each can go to `/v1/feedback` as it is."""
        return answers.Picks(
            results=[
                answers.Picked(
                    time=pick.time,
                    messages=list(map(_as_message, pick.turns)),
                    intent=pick.intent or None,
                    meme=answers.as_memes([entry], prefix)[0],
                    rating=rating,
                )
                for pick, entry, rating in chats.picks(chat)
            ]
        )

    @router.get("/{id}/export", response_class=FileResponse)
    def export(chat: ChatInPath) -> FileResponse:
        """A zip of its stored conversations and its stickers."""
        scratch = TemporaryDirectory()
        chats.export(chat, folder := Path(scratch.name, "chat"))
        archive = shutil.make_archive(str(folder), "zip", folder)
        return FileResponse(archive, filename="chat.zip", background=BackgroundTask(scratch.cleanup))

    return router


def _as_message(turn: Turn) -> dict[str, str]:
    role, _, name = turn.speaker.partition(": ")
    return {"role": role, "content": turn.text} | ({"name": name} if name else {})
