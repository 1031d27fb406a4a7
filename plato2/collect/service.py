"""Talking to X: searches through tweepy, with the token, and image downloads, without it."""

import logging
import os
import re
import time
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

import requests
import tweepy
from requests.adapters import HTTPAdapter, Retry
from urllib3.util import parse_url

from plato2.collect.responses import FIELDS, PostPage, parse_page
from plato2.collect.searches import Cursor, PostSearch
from plato2.errors import UserError
from plato2.images.decoding import MAX_BYTES, BrokenImage, picture

log = logging.getLogger(__name__)

_FIRST_POST = datetime(2006, 3, 21)  # without a start, the archive gives only 30 days
_RATE_WINDOW = 15 * 60
_TIMEOUT = 60


def _api_address() -> str:
    return (os.environ.get("PLATO2_X_API") or "https://api.x.com").rstrip("/")


class _Session(requests.Session):
    """Adds what tweepy has no setting for: retries, a time-out and the API's address."""

    def __init__(self) -> None:
        super().__init__()
        retry = Retry(3, backoff_factor=1, status_forcelist=(500, 502, 503, 504), respect_retry_after_header=False)
        for scheme in ("http://", "https://"):
            self.mount(scheme, HTTPAdapter(max_retries=retry))

    def request(self, method: Any, url: Any, *arguments: Any, **options: Any) -> requests.Response:
        url = re.sub(r"^https://api\.(twitter|x)\.com", lambda _: _api_address(), url)
        options["timeout"] = _TIMEOUT
        return super().request(method, url, *arguments, **options)


class Api:
    """Reads about `limit` posts in all, as X charges for each."""

    def __init__(self, limit: int) -> None:
        token = os.environ.get("X_BEARER_TOKEN", "").strip()
        if not re.fullmatch(r"[!-~]+", token):
            raise UserError("set X_BEARER_TOKEN to the bearer token of your app in X's developer console, and no more")
        self._client = tweepy.Client(token, return_type=dict)
        self._client.session = _Session()
        self.left = limit

    def pages(self, search: PostSearch, cursor: Cursor) -> Iterator[tuple[PostPage, Cursor]]:
        """The pages after `cursor`, each with the cursor to store once its content is safe."""
        if search.until and cursor.floor and not cursor.token:  # a closed period gains no posts
            return
        may_be_stale = cursor != Cursor()
        while self.left > 0:
            try:
                page = self._page(search, cursor)
            except tweepy.HTTPException as error:
                if not (may_be_stale and isinstance(error, tweepy.BadRequest)):
                    raise UserError(_refusal(error)) from None
                log.info("X no longer accepts the place where this search stopped, so it starts from the newest post")
                cursor, may_be_stale = Cursor(), False
                continue
            self.left -= len(page.data)
            newest = cursor.newest or page.meta.newest_id
            token, may_be_stale = page.meta.next_token, False
            cursor = Cursor(cursor.floor, newest, token) if token else Cursor(newest or cursor.floor)
            yield page, cursor
            if not token:
                return

    def _page(self, search: PostSearch, cursor: Cursor) -> PostPage:
        ask = self._client.search_all_tweets if search.archive else self._client.search_recent_tweets
        start = search.since or (_FIRST_POST if search.archive else None)
        bounds = {"since_id": cursor.floor} if cursor.floor else {"start_time": start, "end_time": search.until}
        while True:
            if search.archive:
                time.sleep(1)  # it allows one request a second
            try:
                size = min(max(self.left, 10), 100)
                answer = ask(search.query, max_results=size, next_token=cursor.token, **bounds, **FIELDS)
                if "meta" not in answer:  # taking it for the last page would pass over all older posts
                    raise UserError(f"X gave no results ({str(answer)[:200]}); run this again to go on")
                return parse_page(answer, _api_address())
            except tweepy.TooManyRequests as error:
                if "UsageCapExceeded" in error.response.text:  # lasts until the next month
                    raise
                wait = min(max(error.reset_time - time.time(), 0), _RATE_WINDOW) + 1 if error.reset_time else 60
                log.info("X's rate limit is reached: waiting %d s", wait)
                time.sleep(wait)
            except requests.RequestException as error:
                cure = "check the network, then run this again to go on"
                raise UserError(f"{_api_address()}: no usable answer ({type(error).__name__}); {cure}") from None


def _refusal(error: tweepy.HTTPException) -> str:
    cures = {400: "check the query and the dates", 401: "check X_BEARER_TOKEN"}
    cure = cures.get(error.response.status_code, "check your app's access and credit in X's developer console")
    return f"X refused the search ({': '.join(str(error).splitlines())}); {cure}"


class Downloader:
    def __init__(self) -> None:
        self._session = _Session()

    def fetch(self, url: str) -> bytes:
        """Raises `BrokenImage` if the image will never come, and `requests.RequestException` if it may yet."""
        if not _is_image_host(url):
            raise BrokenImage(url, "not on X's image host")
        with self._session.get(url, stream=True, allow_redirects=False) as response:
            if response.status_code in (403, 404, 410):
                raise BrokenImage(url, "deleted or withheld")
            if response.status_code != 200:
                raise requests.HTTPError(f"status {response.status_code}")
            content = bytearray()
            for block in response.iter_content(1 << 16):
                content += block
                if len(content) > MAX_BYTES:
                    raise BrokenImage(url, f"larger than the limit of {MAX_BYTES // 1024**2} MiB")
        try:
            picture(bytes(content), side=1)
        except BrokenImage as error:  # such as a proxy's sign-in page
            raise requests.RequestException(error.reason) from None
        return bytes(content)


def _is_image_host(url: str) -> bool:
    """A saved response may come from anyone, and must not make us fetch from anywhere."""
    try:
        address = parse_url(url)  # the parser of requests, so that both see the same host
    except ValueError:
        return False
    if address.scheme in ("http", "https") and address.host == urlsplit(_api_address()).hostname:
        return True
    return address.scheme == "https" and (address.host or "").endswith(".twimg.com")
