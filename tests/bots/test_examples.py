"""The example bots, each run as its own program with its real framework, between a real server and a stand-in."""

import base64
import io
import os
import queue
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import av
import pytest
from PIL import Image
from websockets.sync.client import connect

from plato2 import Chat
from plato2.library import Filter
from tests.fixtures.library import draw
from tests.fixtures.platforms import PATIENCE, Answer, OneBot, Telegram, http_server

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
TOKEN = "correct-horse"

pytestmark = pytest.mark.parametrize("learning", [False, True])


@pytest.fixture
def lessons():
    """What the chat has been taught: the last turn's text, the meme's id, the rating and the chat."""
    return queue.Queue()


@pytest.fixture
def run_bot(serve, small_library, lessons, learning, tmp_path):
    class WatchedChat(Chat):
        def feedback(self, turns, meme, rating=1, **options):
            super().feedback(turns, meme, rating, **options)
            lessons.put((turns[-1].text, getattr(meme, "id", meme), rating, options["chat"]))

    frames = [Image.open(io.BytesIO(draw(number, size=(60, 40)))) for number in range(3)]
    frames[0].save(moving := io.BytesIO(), "GIF", save_all=True, append_images=frames[1:], duration=100)
    small_library.add(moving.getvalue(), "dancing party.gif")
    url = str(serve(WatchedChat(small_library, send_rate=1), token=TOKEN).base_url)

    def start(name, **settings):
        settings |= {"PLATO2_URL": url, "PLATO2_TOKEN": TOKEN, "NO_PROXY": "*"}
        settings |= {"PLATO2_LEARN": "1"} if learning else {}
        command = [sys.executable, "-u", EXAMPLES / name]
        bot = subprocess.Popen(command, env=os.environ | settings, cwd=tmp_path, stdout=subprocess.PIPE, text=True)
        stack.enter_context(bot)
        stack.callback(bot.kill)
        return bot

    with ExitStack() as stack:
        yield start


def test_the_telegram_bot(run_bot, small_library, sticker_ids, lessons, learning):
    small_library.remove(sticker_ids["crying"])
    telegram = Telegram()
    with http_server(telegram) as url:
        run_bot("telegram_bot.py", TELEGRAM_URL=url, TELEGRAM_TOKEN=Telegram.TOKEN)
        telegram.post(text="good night")
        sent = telegram.stickers_sent.get(timeout=PATIENCE)
        still = Image.open(io.BytesIO(sent["sticker"][1]))
        assert (sent["chat_id"], sent["sticker"][0]) == ("-100", "sticker.webp")
        assert (still.format, still.size) == ("WEBP", (512, 512))

        telegram.post(sticker=telegram.sticker(draw("moon", format="WEBP"), emoji="🌙", set_name="nights"))
        telegram.post(sticker=telegram.sticker(draw("crying.png")), reply_to_message=telegram.message(text="oh no"))
        known = telegram.sticker(draw("animals/happy cat.png", "so glad today"), set_name="other")
        telegram.post(sticker=known, reply_to_message=telegram.message(text="I won"))
        telegram.post(text="dancing party", chat=-200, is_topic_message=True, message_thread_id=5)
        sent = telegram.stickers_sent.get(timeout=PATIENCE)
        [video] = av.open(io.BytesIO(sent["sticker"][1])).streams
        assert (sent["chat_id"], sent["message_thread_id"], sent["sticker"][0]) == ("-200", "5", "sticker.webm")
        assert (video.codec.name, video.width, video.height) == ("vp9", 512, 341)

    collected = small_library.entries(Filter(collection="nights", tag="🌙"))
    assert (len(collected), len(small_library)) == (learning, 8 + learning)  # the removed one has not come back
    assert small_library.get(sticker_ids["happy cat"]).collection == "animals"
    taught = [("good night", collected[0].id), ("I won", sticker_ids["happy cat"])] if learning else []
    assert list(lessons.queue) == [(*lesson, 1, "telegram:-100") for lesson in taught]


def test_the_qq_bot(run_bot, small_library, lessons, learning):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    bot = run_bot("qq_bot.py", PORT=str(port), ONEBOT_V11_ACCESS_TOKEN="secret")
    assert any("running on" in line for line in bot.stdout)
    bot_url = f"ws://127.0.0.1:{port}/onebot/v11/ws"
    with (
        http_server(lambda request: Answer(draw(request.path))) as images,
        connect(bot_url, additional_headers=OneBot.HEADERS, proxy=None) as connection,
    ):
        qq = OneBot(connection)

        def picture_sent_for(text, group):
            qq.post(("text", {"text": text}), group=group)
            sent = qq.next_sent()
            [segment] = sent["message"]
            assert (sent["group_id"], segment["type"], segment["data"]["sub_type"]) == (group, "image", 1)
            return Image.open(io.BytesIO(base64.b64decode(segment["data"]["file"].removeprefix("base64://"))))

        still = picture_sent_for("谢谢老板", 100)
        assert still.format == "PNG"
        assert still.convert("RGB").tobytes() == Image.open(io.BytesIO(draw("chinese/谢谢.png"))).tobytes()
        qq.post(("image", {"file": "photo", "url": f"{images}/photo", "sub_type": 0}))
        qq.post(("image", {"file": "sticker", "url": f"{images}/sticker", "sub_type": 1}))
        moving = picture_sent_for("dancing party", 200)
        assert (moving.format, moving.n_frames) == ("GIF", 3)
        if learning:
            text, id, rating, chat = lessons.get(timeout=PATIENCE)
            assert chat == "qq:100"
            kept = small_library.get(id)
            assert (text, rating, kept.collection, Path(kept.image).read_bytes()) == (
                "谢谢老板",
                1,
                "qq",
                draw("/sticker"),
            )
    assert len(small_library) == 9 + learning and lessons.empty()
