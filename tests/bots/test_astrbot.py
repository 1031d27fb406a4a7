"""The plugin in a real AstrBot, between stand-ins for QQ and for an LLM. AstrBot needs an environment of its own."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.fixtures.platforms import PATIENCE, Answer, OneBot, as_json, http_server
from tests.fixtures.running_bots import BOT_TOKEN, connect_onebot, free_port, next_in

PYTHON = os.environ.get("PLATO2_TEST_ASTRBOT")
PLUGIN = Path(__file__).parents[2] / "docs" / "examples" / "astrbot_plugin_plato2"
WITHOUT_DASHBOARD_OR_NETWORK = """
import asyncio
from unittest.mock import AsyncMock
from astrbot.core import LogBroker, core_lifecycle, db_helper, html_renderer

async def main():
    core_lifecycle.update_llm_metadata = html_renderer.initialize = AsyncMock()
    core = core_lifecycle.AstrBotCoreLifecycle(LogBroker(), db_helper)
    await core.initialize()
    await core.start()

asyncio.run(main())
"""


def llm(request):
    asked = json.loads(request.body)
    last, message = asked["messages"][-1], {"role": "assistant", "content": "Sleep well"}
    if last["role"] == "user" and "a cat please" in json.dumps(last):
        assert "send_sticker" in [tool["function"]["name"] for tool in asked["tools"]]
        function = {"name": "send_sticker", "arguments": '{"intent": "a happy cat"}'}
        message |= {"content": None, "tool_calls": [{"index": 0, "id": "1", "type": "function", "function": function}]}
    choice = {"index": 0, "finish_reason": "stop" if message["content"] else "tool_calls"}
    answer = {"id": "1", "created": 1, "model": "model"}
    if not asked.get("stream"):
        return as_json(answer | {"object": "chat.completion", "choices": [choice | {"message": message}]})
    chunk = answer | {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}
    return Answer(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode(), "text/event-stream")


@pytest.mark.skipif(not PYTHON, reason="needs PLATO2_TEST_ASTRBOT, a Python that has AstrBot")
@pytest.mark.parametrize("streaming", [False, True])
def test_a_sticker_follows_the_reply_or_comes_when_the_llm_asks(bot_server, start, tmp_path, streaming):
    data, port = tmp_path / "data", free_port()
    shutil.copytree(PLUGIN, data / "plugins" / PLUGIN.name)
    (data / "config").mkdir()
    (data / "config" / f"{PLUGIN.name}_config.json").write_text(json.dumps({"url": bot_server.url, "token": BOT_TOKEN}))
    with http_server(llm) as url:
        platform = {"ws_reverse_host": "127.0.0.1", "ws_reverse_port": port, "ws_reverse_token": "secret"}
        provider = {"provider_type": "chat_completion", "key": ["key"], "api_base": url, "model": "model"}
        config = {
            "platform": [{"id": "qq", "type": "aiocqhttp", "enable": True, **platform}],
            "provider": [{"id": "llm", "type": "openai_chat_completion", "enable": True, **provider}],
            "provider_settings": {"streaming_response": streaming},
        }
        (data / "cmd_config.json").write_text(json.dumps(config))
        variables = {"ASTRBOT_ROOT": str(tmp_path), "ASTRBOT_DISABLE_METRICS": "1", "PYTHONPATH": str(tmp_path)}
        astrbot = start([PYTHON, "-c", WITHOUT_DASHBOARD_OR_NETWORK], variables)
        with connect_onebot(port, "/ws", astrbot) as connection:
            qq = OneBot(connection)

            def kinds_sent_for(text):
                qq.post(("text", {"text": text}))
                return [qq.next_sent()["message"][0]["type"] for _ in range(2)]

            assert kinds_sent_for("/good night") == ["text", "image"]
            assert next_in(bot_server.asked) == ("qq:100", ["good night", "Sleep well"])
            assert kinds_sent_for("/a cat please") == ["image", "text"]
            assert bot_server.asked.get(timeout=PATIENCE)["intent"] == "a happy cat"
            assert kinds_sent_for("/thanks") == ["text", "image"]
            assert next_in(bot_server.asked)[1][-2:] == ["thanks", "Sleep well"]
