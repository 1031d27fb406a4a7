"""What the page's listings and edits cost in a large library, beside the same in a small one.

    python tools/benchmarks/library/listing.py [--entries 50000]

Both libraries are generated. Times are the processor's, for the whole request, and a median of several.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from fastapi.testclient import TestClient
from generated_library import generate

from plato2 import Chat, Library
from plato2.serve.app import create_app

SMALL = 500
REPEATS = 7


def milliseconds(entries: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        generate(path := Path(scratch) / "library.db", entries)
        with Library.load(path) as library:
            client = TestClient(create_app(Chat(library)), "http://localhost")
            last_page = f"/v1/memes?k=120&order=newest&offset={entries - 120}"

            def timed(address: str, after_an_edit: bool = False) -> float:
                times = []
                for number in range(1, REPEATS + 1):
                    if after_an_edit:
                        library.correct(f"{number:016x}", collection=f"moved {time.time()}")
                    start = time.process_time()
                    client.get(address).raise_for_status()
                    times.append(time.process_time() - start)
                return 1000 * statistics.median(times)

            return {
                "the last page of 120": timed(last_page),
                "the same after an edit": timed(last_page, True),
                "textless images, after an edit": timed("/v1/memes?k=120&textless=true", True),
                "the facets, after an edit": timed("/v1/library", True),
                "every id": timed("/v1/memes/ids"),
                "20 to label, after an edit": timed("/v1/doubtful?k=20", True),
                "duplicates, after an edit": timed("/v1/duplicates?k=50", True),
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--entries", type=int, default=50_000)
    entries = parser.parse_args().entries
    small, large = milliseconds(SMALL), milliseconds(entries)
    print(f"| Request | ms among {SMALL} | among {entries:,} | Ratio |\n|---|---|---|---|")
    for name in small:
        print(f"| {name} | {small[name]:.0f} | {large[name]:.0f} | {large[name] / small[name]:.1f}× |")


if __name__ == "__main__":
    main()
