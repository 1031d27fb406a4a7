"""The example bots, each run as its own program with its real framework, between a real server and a stand-in."""

import base64
import io
import sys
from pathlib import Path

import av
import pytest
from PIL import Image

from plato2.library import Filter
from tests.fixtures.library import draw
from tests.fixtures.platforms import PATIENCE, Answer, OneBot, Telegram, http_server
from tests.fixtures.running_bots import TOKEN, connect_onebot, free_port, next_in

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"

pytestmark = pytest.mark.parametrize("learning", [False, True])


@pytest.fixture
def run_bot(bot_server, start, small_library, sticker_ids, learning):
    frames = [Image.open(io.BytesIO(draw(number, size=(60, 40)))) for number in range(3)]
    frames[0].save(moving := io.BytesIO(), "GIF", save_all=True, append_images=frames[1:], duration=100)
    dancing = small_library.add(moving.getvalue(), "dancing party.gif")
    bot_server.choices |= {"dancing party": dancing.id, "谢谢老板": sticker_ids["谢谢"]}

    def run(name, **settings):
        settings |= {"PLATO2_URL": bot_server.url, "PLATO2_TOKEN": TOKEN} | ({"PLATO2_LEARN": "1"} if learning else {})
        return start([sys.executable, EXAMPLES / name], settings)

    return run


def test_the_telegram_bot(run_bot, small_library, sticker_ids, bot_server, learning):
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
    lessons = [(one["messages"][-1]["content"], one["meme"], one["chat"]) for one in bot_server.taught.queue]
    assert lessons == [(*lesson, "telegram:-100") for lesson in taught]
    assert next_in(bot_server.asked) == ("telegram:-100", ["good night"])


def test_the_qq_bot(run_bot, small_library, sticker_ids, bot_server, learning):
    bot = run_bot("qq_bot.py", PORT=str(port := free_port()), ONEBOT_V11_ACCESS_TOKEN="secret")
    with (
        http_server(lambda request: Answer(draw(request.path))) as images,
        connect_onebot(port, "/onebot/v11/ws", bot) as connection,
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
        assert still.convert("RGB").tobytes() == Image.open(small_library.get(sticker_ids["谢谢"]).image).tobytes()
        qq.post(("image", {"file": "photo", "url": f"{images}/photo", "sub_type": 0}))
        qq.post(("image", {"file": "sticker", "url": f"{images}/sticker", "sub_type": 1}))
        moving = picture_sent_for("dancing party", 200)
        assert (moving.format, moving.n_frames) == ("GIF", 3)
        if learning:
            lesson = bot_server.taught.get(timeout=PATIENCE)
            kept = small_library.get(lesson["meme"])
            assert (lesson["messages"][-1]["content"], lesson["chat"]) == ("谢谢老板", "qq:100")
            assert (kept.collection, Path(kept.image).read_bytes()) == ("qq", draw("/sticker"))
    assert len(small_library) == 9 + learning and bot_server.taught.empty()
