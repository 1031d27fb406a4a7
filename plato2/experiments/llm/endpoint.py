"""Chat completions, with retries, and cached so that no answer is paid for twice."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import requests
from requests.adapters import HTTPAdapter, Retry

from plato2.dialogue.messages import SENDER, said_in
from plato2.errors import UserError
from plato2.storage.cache import ImageCache, key_of

KEY_VARIABLE = "PLATO2_LLM_KEY"
# It waits as long as Retry-After says, or else 0, 2, 4, 8, 16 and 32 seconds, which outlasts a limit per minute.
RETRY = Retry(
    6,
    connect=2,
    backoff_factor=1,
    status_forcelist=(408, 429, 500, 502, 503, 504),
    allowed_methods=None,
    raise_on_status=False,
)
_USUAL_REQUEST = {"temperature": 0, "max_tokens": 512}
_REFUSED_CASE = (400, 413, 422)  # such as a context that is too long, or a content filter
_SECONDS = (10, 900)  # to connect, and to answer: a local model on a CPU may take minutes
_TO_CHECK = {401: KEY_VARIABLE, 404: "that the address ends in /v1, and the model's name", 429: "your quota"}


class Reply(NamedTuple):
    text: str
    was_cached: bool = False
    refusal: str = ""  # the server's reason for not answering this case


class Endpoint:
    def __init__(self, url: str, model: str, request: Mapping[str, Any]) -> None:
        """`request` has further fields for each request. One that is None is left out."""
        self.address = url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        fields = {**_USUAL_REQUEST, **request, "model": model}
        self._fields = {name: value for name, value in fields.items() if value is not None}
        self._key, self._cache = os.environ.get(KEY_VARIABLE, "").strip(), ImageCache("chat-completions-1")

    def ask(self, messages: Sequence[Mapping[str, Any]]) -> Reply:
        body = self._fields | {"messages": messages}
        key = key_of(json.dumps([self.address, body], sort_keys=True).encode())
        if (kept := self._cache.get(key)) is not None:
            return Reply(json.loads(kept), was_cached=True)
        if not (response := self._post(body)).ok or response.is_redirect:
            said = " ".join((response.text.replace(self._key, "…") if self._key else response.text).split())[:200]
            fault = f"answered {response.status_code} ({said or response.reason})"
            if response.status_code in _REFUSED_CASE:
                return Reply("", refusal=fault)
            check = _TO_CHECK.get(response.status_code, "the address, the model's name and the server's log")
            raise UserError(f"{self.address}: {fault}; check {check}, then run this again to go on")
        try:
            text = said_in({**response.json()["choices"][0]["message"], "role": SENDER}, self.address)
        except (ValueError, LookupError, TypeError):
            raise UserError(f"{self.address}: the answer is not a chat completion; check the address") from None
        self._cache.put(key, json.dumps(text).encode())
        return Reply(text)

    def _post(self, body: Mapping[str, Any]) -> requests.Response:
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        with requests.Session() as session:
            session.mount(self.address.lower().partition("//")[0] + "//", HTTPAdapter(max_retries=RETRY))
            try:
                return session.post(self.address, json=body, headers=headers, timeout=_SECONDS, allow_redirects=False)
            except (requests.RequestException, ValueError) as error:
                cause = type(error).__name__  # its text may hold the key
                raise UserError(
                    f"{self.address}: no answer ({cause}); check it, then run this again to go on"
                ) from None
