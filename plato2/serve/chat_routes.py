"""The routes for a conversation: a meme to go with it, a reply, and feedback on a choice."""

from collections.abc import Callable

from fastapi import APIRouter, HTTPException

from plato2.chat import Chat, Response, SuggestOptions
from plato2.serve import answers, conversations
from plato2.serve.conversations import as_turns
from plato2.serve.proxy import Prefix
from plato2.serve.work_queue import WorkQueue


def chat_routes(chat: Chat, writes: WorkQueue) -> APIRouter:
    router, queue = APIRouter(tags=["chat"]), WorkQueue("conversations")

    async def ask(method: Callable[..., Response], body: conversations.Conversation, prefix: str) -> dict[str, object]:
        options = SuggestOptions(
            top_k=body.k,
            collection=body.collection,
            exclude=body.exclude or (),
            send_rate=body.send_rate,
            intent=body.intent,
            tag=body.tag,
            allow_serious=bool(body.allow_serious),
        )

        def answer() -> Response:
            with chat.library._store.suspecting_damage():
                return method(as_turns(body.messages, chat.library), **options)

        response = await queue.run(answer)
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
    async def feedback(body: conversations.Feedback) -> None:
        """Record that a meme suited the last message, or did not. The next suggestion reflects it."""

        def record() -> None:
            turns = as_turns(body.messages, chat.library)
            if not any(turn.text for turn in turns):
                raise HTTPException(422, "messages: none has any text, so there is nothing to learn from")
            chat.feedback(turns, body.meme, body.rating)

        await writes.run(record)

    return router
