"""From pages of posts to a folder of images, or to a table of accounts."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

import requests

from plato2.collect.ledger import Ledger
from plato2.collect.responses import Photo, PostPage
from plato2.collect.searches import PostSearch
from plato2.collect.service import Api, Downloader
from plato2.images.decoding import BrokenImage
from plato2.storage.files import atomic
from plato2.system.progress import progress, track

log = logging.getLogger(__name__)

_DOWNLOADS_AT_ONCE = 8


def searched_pages(api: Api, searches: Sequence[PostSearch], ledger: Ledger) -> Iterator[PostPage]:
    """A search's cursor moves only when the next page is asked for, by when the last has been stored."""
    for search in searches:
        for page, cursor in api.pages(search, ledger.cursor(search)):
            yield page
            ledger.move(search, cursor)
    if api.left <= 0:
        log.info("Stopped at the limit on posts; run this again to go on, or raise --limit")


def gather_accounts(pages: Iterable[PostPage], ledger: Ledger, country: str | None, locations: Sequence[str]) -> None:
    try:
        for page in track(pages, "Pages"):
            ledger.add_accounts(page.accounts(country, locations))
    finally:
        ledger.write_accounts()


def gather_images(pages: Iterable[PostPage], ledger: Ledger) -> None:
    """Downloads that an earlier run left undone come first."""
    downloader, pool = Downloader(), ThreadPoolExecutor(_DOWNLOADS_AT_ONCE)

    def download_waiting(after: int, advance: Callable[[], None]) -> int:
        while photos := ledger.waiting(after):
            names = pool.map(lambda photo: _save(photo, downloader, ledger.folder), photos.values())
            settled = {}
            for number, name in zip(photos, names, strict=True):
                if name is not None:
                    settled[number] = name
                advance()
            ledger.settle(settled)
            after = max(photos)
        return after

    try:
        with progress("Images", None) as advance:
            tried = download_waiting(0, advance)
            for page in pages:
                if page.lacks_addresses():
                    log.warning("A response lacks image addresses: ask X for attachments.media_keys and the url field")
                ledger.add_photos(page.photos())
                tried = download_waiting(tried, advance)
    finally:
        pool.shutdown(cancel_futures=True)
        ledger.write_posts()


def _save(photo: Photo, downloader: Downloader, folder: Path) -> str | None:
    """The file's name; or nothing, if the image cannot be had; or None, if it is worth another try."""
    suffix = PurePosixPath(photo.url.partition("?")[0]).suffix
    path = folder / f"{photo.post_id}-{photo.position}{suffix if suffix in ('.png', '.webp', '.gif') else '.jpg'}"
    if not path.exists():
        try:
            content = downloader.fetch(photo.url)
        except BrokenImage as error:
            log.warning("%s", error)
            return ""
        except requests.RequestException as error:
            log.warning("%s: left for the next run (%s)", photo.url, str(error)[:200])
            return None
        with atomic(path) as scratch:
            scratch.write_bytes(content)
    return path.name
