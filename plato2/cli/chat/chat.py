import sys
from typing import TYPE_CHECKING

from plato2.cli._arguments import printable
from plato2.cli.chat import _chat as options
from plato2.cli.images._library import Collection

if TYPE_CHECKING:
    from plato2.chat import Response


def chat(
    library: options.Source,
    ranker: options.Ranker = None,
    responder: options.Responder = None,
    emotion: options.Emotion = None,
    recognizer: options.Recognizer = None,
    send_rate: options.SendRate = None,
    shortlist: options.Shortlist = None,
    collection: Collection = None,
) -> None:
    """Chat in the terminal: each line gets a reply, if there is a responder, and a meme or the reason for none."""
    from plato2.dialogue.turn import Turn

    bot = options.Parts(library, ranker, responder, emotion, recognizer, send_rate, shortlist).load()
    turns: list[Turn] = []
    _prompt("Type a message. Ctrl-C ends the chat.\n> ")
    for line in sys.stdin:
        if text := line.encode(errors="replace").decode().strip():
            turns.append(Turn("user", text))
            response = bot.respond(turns, collection=collection)
            if response.reply or response.meme:
                turns.append(Turn("assistant", response.reply or "", response.meme, response.emotion))
            for shown in _lines(response):
                print(printable(shown), flush=True)
        _prompt("> ")


def _prompt(text: str) -> None:
    if sys.stdin.isatty():
        print(text, end="", file=sys.stderr, flush=True)


def _lines(response: "Response") -> list[str]:
    if meme := response.meme:
        sent = f"[{meme.title or meme.text or meme.id}] {meme.image}"
    else:
        sent = f"[nothing sent: {response.reason}]"
    return [*filter(None, [response.reply]), f"{sent} ({response.emotion})" if response.emotion else sent]
