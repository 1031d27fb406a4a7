"""Each bot with its platform's real library, between a real server and a stand-in for the platform."""

import base64
import io
import ssl
import subprocess
import sys
import threading

import httpx
import pytest
from PIL import Image
from websockets.sync.server import serve as serve_websockets

from tests.fixtures.library import draw
from tests.fixtures.platforms import PATIENCE, Answer, Discord, OneBot, Telegram, as_json, http_server
from tests.fixtures.running_bots import connect_onebot, free_port, next_in

BOT = [sys.executable, "-m", "plato2", "bot"]
PHOTO = [{"file_id": "photo", "file_unique_id": "photo", "width": 1, "height": 1}]
ON_A_STAND_IN = """
import sys, discord, yarl
from plato2.cli import main
discord.http.Route.BASE = discord.Asset.BASE = sys.argv[1]
discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(sys.argv[2])
main(sys.argv[3:])
"""


@pytest.fixture
def telegram(bot_server, start):
    with http_server(platform := Telegram()) as url:
        variables = {"TELEGRAM_URL": url, "TELEGRAM_TOKEN": Telegram.TOKEN}
        start([*BOT, "telegram", "--url", bot_server.url, "--learn"], variables)
        yield platform


def unapproved(server):
    return [meme["chat"] for meme in server.owner.get("/v1/memes?approved=false").json()["results"]]


def test_telegram_gets_a_sticker_once_and_then_its_id_through_limits_and_faults(telegram, bot_server):
    telegram.faults["getUpdates"] = None
    refusal = {"ok": False, "error_code": 429, "description": "Too Many Requests", "parameters": {"retry_after": 1}}
    telegram.faults["sendSticker"] = as_json(refusal, 429)
    telegram.post(text="good night")
    name, content = telegram.stickers_sent.get(timeout=PATIENCE)["sticker"]
    assert (name, Image.open(io.BytesIO(content)).size) == ("sticker.webp", (512, 512))
    assert telegram.times["sendSticker"][1] - telegram.times["sendSticker"][0] >= 1
    assert next_in(bot_server.asked) == ("telegram:-100", ["good night"])

    telegram.post(photo=PHOTO, caption="my cat", is_topic_message=False)
    assert telegram.stickers_sent.get(timeout=PATIENCE)["sticker"].startswith("file")
    assert next_in(bot_server.asked) == ("telegram:-100", ["good night", "my cat"])

    telegram.faults["sendSticker"] = as_json({"ok": False, "error_code": 400, "description": "wrong file id"}, 400)
    telegram.post(text="hello", is_topic_message=True, message_thread_id=5)
    sent = telegram.stickers_sent.get(timeout=PATIENCE)
    assert (sent["message_thread_id"], sent["sticker"]) == ("5", (name, content))
    assert next_in(bot_server.asked) == ("telegram:-100", ["hello"])


def test_a_telegram_sticker_is_learnt_only_against_the_message_that_it_answers(telegram, bot_server):
    sticker = telegram.sticker(draw("moon", format="WEBP"), emoji="🌙")
    telegram.post(text="good night")
    telegram.post(sticker=sticker, reply_to_message=telegram.message(photo=PHOTO))
    telegram.post(photo=PHOTO)
    telegram.post(sticker=sticker)
    telegram.post(sticker=sticker, reply_to_message=telegram.message(photo=PHOTO, caption="the moon"))
    assert next_in(bot_server.taught) == ("telegram:-100", ["the moon"])
    opening = telegram.message(forum_topic_created={"name": "Sleep", "icon_color": 1})
    topic = {"is_topic_message": True, "message_thread_id": 5, "reply_to_message": opening}
    telegram.post(text="so tired", **topic)
    telegram.post(text="in another topic")
    telegram.post(sticker=sticker, **topic)
    assert next_in(bot_server.taught) == ("telegram:-100", ["so tired"])
    assert unapproved(bot_server) == ["telegram:-100"]


def test_only_admins_command_a_telegram_group(telegram, bot_server):
    def command(text, **sender):
        telegram.post(text=text, **sender)
        return telegram.texts_sent.get(timeout=PATIENCE)

    def chat():
        return bot_server.owner.get("/v1/chats/telegram:-100").json()

    telegram.post(text="a secret")
    telegram.post(sticker=telegram.sticker(draw("moon")))
    bot_server.taught.get(timeout=PATIENCE)
    for sender in ({}, {"user": 1, "sender_chat": {"id": -5, "type": "channel"}}):
        assert "admins" in command("/stickers erase", **sender)
    assert "/stickers rate" in command("/stickers rate 7", user=1)
    assert "20%" in command("/stickers@Stickers_Bot rate 20%", user=1)
    assert (chat()["settings"]["send_rate"], chat()["counts"]["unapproved"]) == (0.2, 1)
    assert "erased" in command("/stickers erase", user=1)
    assert not any(chat()["counts"].values())
    assert "off" in command("/stickers off", sender_chat={"id": -100, "type": "supergroup"})
    telegram.post(sticker=telegram.sticker(draw("sun")))
    telegram.post(text="hello")
    assert [next_in(bot_server.asked)[1] for _ in range(2)] == [["a secret"], ["hello"]]
    assert not unapproved(bot_server) and telegram.stickers_sent.qsize() == 1


def test_a_bot_serves_a_folder_by_itself_and_stops_cleanly(small_library, plato2_command, start):
    with http_server(telegram := Telegram()) as url:
        command, variables = plato2_command("bot", "telegram", small_library.path, "--send-rate", 1)
        bot = start(command, variables | {"TELEGRAM_URL": url, "TELEGRAM_TOKEN": Telegram.TOKEN})
        telegram.post(text="good night")
        assert telegram.stickers_sent.get(timeout=PATIENCE)["sticker"][0] == "sticker.webp"
        bot.terminate()
        assert bot.wait(PATIENCE) == 0


def test_mistakes_are_named_at_the_start_and_no_token_is_shown(cli, bot_server, monkeypatch):
    monkeypatch.delenv("TELEGRAM_TOKEN", raising=False)
    assert "TELEGRAM_TOKEN is not set" in cli("bot", "telegram", "stickers").err
    monkeypatch.setenv("TELEGRAM_TOKEN", "123:mistaken")
    assert "no such library or folder" in cli("bot", "telegram", "stickers").err
    assert "set PLATO2_BOT_TOKEN" in cli("bot", "telegram", "--url", bot_server.url).err
    monkeypatch.setenv("PLATO2_TOKEN", "correct-horse")
    with http_server(Telegram()) as url:
        monkeypatch.setenv("TELEGRAM_URL", url)
        ended = subprocess.run([*BOT, "telegram", "--url", bot_server.url], capture_output=True, text=True)
    assert ended.returncode == 2 and "does not accept" in ended.stderr and "mistaken" not in ended.stderr


def test_discord(bot_server, start):
    discord = Discord()
    with http_server(discord) as url, serve_websockets(discord.gateway, "127.0.0.1", 0) as gateway:
        threading.Thread(target=gateway.serve_forever, daemon=True).start()
        discord.gateway_url = f"ws://127.0.0.1:{gateway.socket.getsockname()[1]}"
        arguments = [url, discord.gateway_url, "bot", "discord", "--url", bot_server.url, "--learn"]
        bot = start([sys.executable, "-c", ON_A_STAND_IN, *arguments], {"DISCORD_TOKEN": "secret"})

        def answer_to(*message, **more):
            discord.post(*message, **more)
            return discord.sent.get(timeout=PATIENCE)

        assert discord.greetings.get(timeout=PATIENCE) == "identify"
        limit = {"message": "You are being rate limited.", "retry_after": 0.5, "global": False}
        discord.faults.append(as_json(limit, 429, [("Via", "1.1 google")]))
        upload, (name, content) = answer_to("good night")
        assert (name, Image.open(io.BytesIO(content)).format) == ("sticker.png", "PNG")
        assert discord.times[1] - discord.times[0] >= 0.5
        assert next_in(bot_server.asked) == ("discord:10", ["good night"])

        discord.connection.close(4000)
        assert discord.greetings.get(timeout=PATIENCE) == "resume"
        assert answer_to("still there?")[1].startswith(f"{url}/attachments/")
        discord.dispatch("MESSAGE_DELETE", {"id": upload, "channel_id": discord.CHANNEL})
        assert answer_to("again")[1] == (name, content)

        discord.files["/stickers/5.png"] = draw("moon")
        discord.post(sticker_items=[{"id": "5", "name": "moon", "format_type": 1}])
        assert next_in(bot_server.taught) == ("discord:10", ["good night", "still there?", "again"])
        assert "admins" in answer_to("!stickers off")[1]
        assert "are off" in answer_to("!stickers off", user="1")[1]
        bot.terminate()
        assert bot.wait(PATIENCE) == 0


@pytest.fixture
def older_tls(tmp_path):
    """A server's context with one cipher that httpx does not offer, and its certificate."""
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=images -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers("AES128-GCM-SHA256")
    context.load_cert_chain(certificate, key)
    return context, str(certificate)


def test_qq(bot_server, start, older_tls):
    port, (tls, certificate) = free_port(), older_tls
    variables = {"PORT": str(port), "ONEBOT_V11_ACCESS_TOKEN": "secret", "SSL_CERT_FILE": certificate}
    bot = start([*BOT, "qq", "--url", bot_server.url, "--learn"], variables)
    with connect_onebot(port, "/onebot/v11/ws", bot) as connection:
        (qq := OneBot(connection)).post(("text", {"text": "晚安"}))
        [segment] = qq.next_sent()["message"]
        picture = Image.open(io.BytesIO(base64.b64decode(segment["data"]["file"].removeprefix("base64://"))))
        assert (segment["type"], segment["data"]["sub_type"], picture.format) == ("image", 1, "PNG")
    assert httpx.post(f"http://127.0.0.1:{port}/onebot/v11/http", headers={"X-Self-ID": "123"}).status_code == 401

    with (
        http_server(lambda request: Answer(draw(request.path)), tls) as images,
        connect_onebot(port, "/onebot/v11/ws", bot) as connection,
    ):
        qq = OneBot(connection)
        qq.post(("image", {"file": "store", "url": f"{images}/store", "emoji_id": "ab12", "emoji_package_id": 1}))
        assert next_in(bot_server.taught) == ("qq:100", ["晚安"])
        qq.post(("image", {"file": "photo", "url": f"{images}/photo", "sub_type": 0}))
        qq.post(("image", {"file": "own", "url": f"{images}/own", "sub_type": 1}), ("text", {"text": "哈哈"}))
        assert next_in(bot_server.taught) == ("qq:100", ["晚安", "哈哈"])
        assert unapproved(bot_server) == ["qq:100"] * 2
        for role, answer in {"member": "只有管理员", "admin": "已删除"}.items():
            qq.post(("text", {"text": "/stickers erase"}), role=role)
            assert answer in qq.next_sent()["message"][0]["data"]["text"]
        assert not unapproved(bot_server)
