"""An install's size, its server's peak memory and its time to a first answer. It fails if a request does. Linux only.

Run it with the Python of the install to measure: ENVIRONMENT/bin/python tools/benchmarks/serving.py [STICKERS]
The server starts with an empty cache and no library, takes uploads and intents, and is then started again.
"""

import io
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from PIL import Image, ImageOps

from plato2 import sample

MEMES = sample.FOLDER / "meme_set"
MESSAGES = ["I got the job!", "今天又要加班，好累", "good night everyone", "谢谢你", "so very tired " * 200]


@contextmanager
def server(stickers: str, home: str) -> Iterator[tuple[httpx.Client, Path]]:
    """Its client, and its folder in /proc."""
    command = [sys.executable, "-m", "plato2", "serve", stickers, "--port", "0"]
    variables = os.environ | {"PLATO2_CACHE": f"{home}/cache", "XDG_DATA_HOME": home}
    with subprocess.Popen(command, env=variables, cwd=home, stdout=subprocess.PIPE, text=True) as process:
        try:
            if not (url := process.stdout and process.stdout.readline().strip()):
                sys.exit("the server did not start")
            with httpx.Client(base_url=url, timeout=600, trust_env=False) as client:
                yield client, Path("/proc", str(process.pid))
        finally:
            process.terminate()


def suggest(client: httpx.Client, **request: object) -> dict:
    return client.post("/v1/suggest", json=request).raise_for_status().json()


def use(client: httpx.Client) -> None:
    for text in MESSAGES:
        suggest(client, messages=[{"role": "user", "content": text}], chat="a group")
    for file in sorted(MEMES.glob("*.png"))[:5]:
        ImageOps.mirror(Image.open(file)).resize((512, 512)).save(upload := io.BytesIO(), "PNG")
        client.post("/v1/memes", files={"file": upload.getvalue()}, data={"chat": "a group"}).raise_for_status()
    for intent in ("good night", "a character who is crying", "谢谢"):
        for meme in suggest(client, intent=intent)["results"][:1] or sys.exit(f"no sticker for {intent}"):
            client.get(f"/media/{meme['id']}", params={"format": "telegram"}).raise_for_status()
    client.get("/").raise_for_status()


def peak_megabytes(process: Path) -> int:
    return round(int((process / "status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6)


def processor_seconds(process: Path) -> float:
    user, system = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def main(stickers: str = str(MEMES)) -> None:
    files = (file for file in Path(sys.prefix).rglob("*") if not file.is_symlink())
    figures: dict[str, float] = {"MB on disk": round(sum(file.stat().st_blocks for file in files) * 512 / 1e6)}
    with TemporaryDirectory() as home:
        for start in ("first", "warm"):
            began = time.monotonic()
            with server(str(Path(stickers).resolve()), home) as (client, process):
                suggest(client, messages=[{"role": "user", "content": MESSAGES[0]}])
                figures[f"{start} start, seconds to an answer"] = round(time.monotonic() - began, 1)
                figures[f"{start} start, the processor's seconds"] = processor_seconds(process)
                use(client)
                figures[f"{start} start, peak MB"] = peak_megabytes(process)
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
