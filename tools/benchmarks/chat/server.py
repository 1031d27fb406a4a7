"""`plato2 serve` under load, the cost of HTTP beside the same call in Python, and many clients beside one.

    python tools/benchmarks/chat/server.py load DATA [--ranker MODEL] [--requests 2000] [--clients 16]
    python tools/benchmarks/chat/server.py overhead DATA [--ranker MODEL] [--requests 200]
    python tools/benchmarks/chat/server.py clients DATA [--ranker MODEL] [--requests 400] [--clients 16]

DATA is in MOD's layout. Its `meme_set/` is indexed into a scratch library, which is served on loopback. After the load
the server is killed, and every write that it acknowledged is looked for in the library's file.
"""

import argparse
import io
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import httpx
import psutil
from PIL import Image, ImageDraw

from plato2 import Chat, Library, Turn
from plato2.dialogue.candidates import histories
from plato2.dialogue.mod import Reader

MIX = {"suggest": 30, "search": 25, "media": 20, "browse": 10, "correct": 7, "upload": 5, "remove": 1, "by image": 2}
STAGES = 10


@contextmanager
def serving(library: Path, ranker: Path | None) -> Iterator[tuple[psutil.Process, httpx.Client]]:
    command = [sys.executable, "-m", "plato2", "serve", str(library), "--port", "0"]
    with subprocess.Popen([*command, *(["--ranker", str(ranker)] if ranker else [])], stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            with httpx.Client(base_url=server.stdout.readline().decode().strip(), timeout=600) as client:
                yield psutil.Process(server.pid), client
        finally:
            server.kill()


def body_of(turns: list[Turn]) -> dict[str, Any]:
    return {"messages": [{"role": "user", "name": turn.speaker, "content": turn.text} for turn in turns]}


def new_image(chance: random.Random) -> bytes:
    """Never the same twice, even in another run, so that OCR has to read each."""
    image, content = Image.frombytes("RGB", (6, 6), os.urandom(108)).resize((240, 240)), io.BytesIO()
    ImageDraw.Draw(image).text((20, 180), f"ticket {chance.randrange(10**5)}", font_size=32, stroke_width=1)
    image.save(content, "JPEG")
    return content.getvalue()


class User:
    """Writes only to its own uploads, so it knows what each should hold."""

    def __init__(self, number: int, client: httpx.Client, ids: list[str], conversations: list[list[Turn]]) -> None:
        self._chance, self._client, self._ids, self._conversations = random.Random(number), client, ids, conversations
        self.kept: dict[str, tuple[str, bytes]] = {}
        self.removed: set[str] = set()
        self.answers: list[tuple[str, int, float]] = []

    def act(self, count: int) -> None:
        for kind in self._chance.choices(list(MIX), list(MIX.values()), k=count):
            kind = "upload" if kind in ("correct", "remove") and not self.kept else kind
            response = self._write(kind) if kind in ("upload", "correct", "remove") else self._read(kind)
            self.answers.append((kind, response.status_code, response.elapsed.total_seconds()))

    def _read(self, kind: str) -> httpx.Response:
        chance, client = self._chance, self._client
        if kind == "suggest":
            return client.post("/v1/suggest", json=body_of(chance.choice(self._conversations)))
        if kind == "search":
            return client.get("/v1/search", params={"q": chance.choice(self._conversations)[-1].text})
        if kind == "media":
            return client.get(f"/media/{chance.choice(self._ids)}")
        if kind == "browse":
            return client.get("/v1/memes", params={"k": 48, "offset": chance.randrange(len(self._ids))})
        return client.post("/v1/search/image", files={"file": new_image(chance)})

    def _write(self, kind: str) -> httpx.Response:
        title = f"title {self._chance.random()}"
        if kind == "upload":
            image = new_image(self._chance)
            if (response := self._client.post("/v1/memes", files={"file": image}, data={"title": title})).is_success:
                self.kept[response.json()["id"]] = title, image
            return response
        id = self._chance.choice(list(self.kept))
        if kind == "correct":
            if (response := self._client.patch(f"/v1/memes/{id}", json={"title": title})).is_success:
                self.kept[id] = title, self.kept[id][1]
        elif (response := self._client.delete(f"/v1/memes/{id}")).is_success:
            del self.kept[id]
            self.removed.add(id)
        return response


def load(library: Library, ranker: Path | None, conversations: list[list[Turn]], requests: int, clients: int) -> None:
    ids = [entry.id for entry in library.entries()]
    with serving(library.path, ranker) as (server, client), ThreadPoolExecutor(clients) as pool:
        users = [User(number, client, ids, conversations) for number in range(clients)]
        memory, start, used = [], time.perf_counter(), sum(server.cpu_times()[:2])
        for stage in range(STAGES):
            numbers = range(stage * requests // STAGES, (stage + 1) * requests // STAGES)
            list(pool.map(User.act, users, [len(numbers[first::clients]) for first in range(clients)]))
            memory.append(server.memory_info().rss >> 20)
        seconds, used = time.perf_counter() - start, sum(server.cpu_times()[:2]) - used

    answers = [answer for user in users for answer in user.answers]
    print(f"{len(answers)} requests in {seconds:.0f} s, with {used:.0f} processor seconds in the server")
    print("statuses:", dict(Counter(status for _, status, _ in answers)))
    print("MiB after each tenth:", *memory)
    waits = defaultdict(list)
    for kind, _, wait in answers:
        waits[kind].append(wait)
    for kind, each in sorted(waits.items()):
        print(f"{kind}: {len(each)}, median {1000 * statistics.median(each):.0f} ms, longest {1000 * max(each):.0f} ms")
    stored = {entry.id: (entry.title, Path(str(entry.image)).read_bytes()) for entry in library.entries()}
    lost = sum(stored.get(id) != expected for user in users for id, expected in user.kept.items())
    lost += sum(id in stored for user in users for id in user.removed)
    print(f"lost after the kill: {lost} of {sum(len(user.kept) + len(user.removed) for user in users)} written memes")


def overhead(library: Library, ranker: Path | None, conversations: list[list[Turn]], requests: int) -> None:
    """In turn, so that both meet the same machine. HTTP's processor time is the server's and the client's."""
    chat = Chat.load(library, ranker)
    chat.suggest([[Turn("user", "hello")], [Turn("user", "你好")]])  # as the server does at its start
    wall: dict[str, list[float]] = defaultdict(list)
    used: dict[str, float] = defaultdict(float)
    with serving(library.path, ranker) as (server, client):
        start = sum(server.cpu_times()[:2])
        for turns in conversations[:requests]:
            times = [(time.perf_counter(), time.process_time())]
            expected = chat.suggest(turns)
            times.append((time.perf_counter(), time.process_time()))
            answer = client.post("/v1/suggest", json=body_of(turns)).json()
            times.append((time.perf_counter(), time.process_time()))
            assert (answer["send"], answer["results"][0]["id"]) == (expected.send, expected.results[0].meme.id)
            for name, before, after in zip(("Python", "HTTP"), times, times[1:], strict=False):
                wall[name].append(after[0] - before[0])
                used[name] += after[1] - before[1]
        used["HTTP"] += sum(server.cpu_times()[:2]) - start
    for name, waits in wall.items():
        median, mean = statistics.median(waits), used[name] / len(waits)
        print(f"{name}: median {1000 * median:.1f} ms; mean processor time {1000 * mean:.1f} ms")
    ratio = statistics.median(wall["HTTP"]) / statistics.median(wall["Python"])
    print(f"HTTP over Python: {ratio:.2f} by the medians, {used['HTTP'] / used['Python']:.2f} by processor time")


def talk(port: int | None, bodies: list[str]) -> None:
    """By the standard library's client, which takes less of the two cores than httpx."""
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        for body in bodies:
            connection.request("POST", "/v1/suggest", body, {"Content-Type": "application/json"})
            response = connection.getresponse()
            assert response.read() and response.status == 200


def many_clients(
    library: Library, ranker: Path | None, conversations: list[list[Turn]], requests: int, clients: int
) -> None:
    """Each client follows conversations turn by turn. Every run has a new server, to which the same turns are new."""
    bodies, rates = [json.dumps(body_of(turns)) for turns in conversations[:requests]], defaultdict(list)
    for count in [1, clients] * 5:
        shares = [bodies[n * requests // count : (n + 1) * requests // count] for n in range(count)]
        with serving(library.path, ranker) as (server, client), ThreadPoolExecutor(count) as pool:
            while server.cpu_percent(interval=0.5) > 5:  # it loads the models for uploads in the background
                pass
            start = time.perf_counter()
            list(pool.map(talk, [client.base_url.port] * count, shares))
            rates[count].append(requests / (time.perf_counter() - start))
    ratios = [many / one for one, many in zip(rates[1], rates[clients], strict=True)]
    print("suggestions a second:", {count: round(statistics.median(each)) for count, each in rates.items()})
    print(f"{statistics.median(ratios):.2f}× ({min(ratios):.2f}–{max(ratios):.2f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["load", "overhead", "clients"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--ranker", type=Path)
    parser.add_argument("--requests", type=int)
    parser.add_argument("--clients", type=int, default=16)
    asked = parser.parse_args()
    conversations = list(histories(Reader().dialogues(asked.data / "c_val.json")))
    with tempfile.TemporaryDirectory() as scratch, Library.load(Path(scratch) / "library.db", create=True) as library:
        library.index(asked.data / "meme_set")
        if asked.measure == "load":
            load(library, asked.ranker, conversations, asked.requests or 2000, asked.clients)
        elif asked.measure == "clients":
            many_clients(library, asked.ranker, conversations, asked.requests or 400, asked.clients)
        else:
            overhead(library, asked.ranker, conversations, asked.requests or 200)


if __name__ == "__main__":
    main()
