"""An AstrBot plugin that sends stickers from a plato2 server. docs/bots.md says how to install it."""

import json

import httpx
from astrbot.api import AstrBotConfig, logger
from astrbot.api.event import AstrMessageEvent, MessageChain, ResultContentType, filter
from astrbot.api.message_components import Image
from astrbot.api.provider import LLMResponse, ProviderRequest
from astrbot.api.star import Context, Star

MESSAGES = 20
FORMATS = {"aiocqhttp": "qq", "discord": "discord"}  # others get PNG or GIF too, as AstrBot sends only pictures


class Plato2(Star):
    def __init__(self, context: Context, config: AstrBotConfig) -> None:
        super().__init__(context)
        self.after_replies = config["after_replies"]
        self.server = httpx.AsyncClient(
            base_url=config["url"], auth=("bot", config["token"]), timeout=60, trust_env=False
        )

    @filter.on_llm_request()
    async def note_conversation(self, event: AstrMessageEvent, request: ProviderRequest) -> None:
        spoken = [one for one in request.contexts if one.get("role") in ("user", "assistant") and one.get("content")]
        earlier = [{"role": one["role"], "content": text_of(one["content"])} for one in spoken[-MESSAGES:]]
        event.set_extra("plato2_messages", [*earlier, {"role": "user", "content": event.message_str}])

    @filter.on_llm_response()
    async def note_reply(self, event: AstrMessageEvent, response: LLMResponse) -> None:
        event.set_extra("plato2_reply", response.completion_text)

    @filter.after_message_sent()
    async def after_reply(self, event: AstrMessageEvent) -> None:
        if self.after_replies and (reply := event.get_extra("plato2_reply")) and not event.get_extra("plato2_asked"):
            await self.offer(event, [{"role": "assistant", "content": reply}])

    @filter.on_decorating_result()
    async def after_streamed_reply(self, event: AstrMessageEvent) -> None:
        """A streamed reply has been sent by now, and never reaches the hook above."""
        if event.get_result().result_content_type == ResultContentType.STREAMING_FINISH:
            await self.after_reply(event)

    @filter.llm_tool(name="send_sticker")
    async def send_sticker(self, event: AstrMessageEvent, intent: str) -> str:
        """Send a sticker (表情包) to the chat. Use it now and then, in light talk, or when asked for one.

        Args:
            intent(string): what the sticker should say or show, in a few words, such as "good night" or "a happy cat"
        """
        return await self.offer(event, [], intent=intent)

    async def offer(self, event: AstrMessageEvent, reply: list[dict], **request: str) -> str:
        """Sends a sticker if one fits, and tells the LLM what happened."""
        event.set_extra("plato2_asked", True)  # a reply gets one sticker at most
        messages = [*event.get_extra("plato2_messages", []), *reply]
        chat = f"{event.get_platform_id()}:{event.get_group_id() or 'user:' + event.get_sender_id()}"
        try:
            answer = await self.server.post("/v1/suggest", json={"messages": messages, "chat": chat, **request})
            if not (suggestion := answer.raise_for_status().json())["send"]:
                return f"No sticker was sent: {suggestion['reason']}"
            meme, form = suggestion["results"][0], FORMATS.get(event.get_platform_name(), "qq")
            image = (await self.server.get(f"/media/{meme['id']}", params={"format": form})).raise_for_status()
        except httpx.HTTPError as error:
            logger.warning(f"plato2: {error!r}")
            return "No sticker was sent: the sticker server failed"
        await event.send(MessageChain([Image.fromBytes(image.content)]))
        return "Sent this sticker: " + json.dumps({key: meme[key] for key in ("title", "text")}, ensure_ascii=False)

    async def terminate(self) -> None:
        await self.server.aclose()


def text_of(content: str | list[dict]) -> str:
    """Without the pictures, which may take megabytes."""
    return content if isinstance(content, str) else " ".join(part.get("text", "") for part in content)
