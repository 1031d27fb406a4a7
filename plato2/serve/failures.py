"""A failure as an answer: a status, and one line that names the cause."""

import logging
import re
from collections.abc import Mapping
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from plato2.images.decoding import BrokenImage
from plato2.library.entry import FieldTooLong, UnknownEntry
from plato2.library.store.feedback_queries import TooManyChats

log = logging.getLogger(__name__)

# Where a field may have one of several types, pydantic puts the name of each into the place of the fault.
_TYPE_NAME = re.compile(r"(constrained-)?(str|int|float|bool)|(list|dict|literal|function-\w+)\[.*")


def refusal(status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status, headers)


async def invalid_request(request: Request, error: Exception) -> JSONResponse:
    """One line, where FastAPI would send back the whole input."""
    assert isinstance(error, RequestValidationError)
    place = _place(error.errors()[0])
    # Of the faults found by trying each type, the telling one is that of the type which the value has.
    alternatives = [fault for fault in error.errors() if _place(fault)[: len(place)] == place]
    fault = max(alternatives, key=lambda fault: (len(_place(fault)), not fault["type"].endswith("_type")))
    named = ".".join(_place(fault))[:100]
    if fault["type"] == "json_invalid":
        return refusal(422, f"the body is not valid JSON: {fault['ctx']['error']}, at character {named}")
    if fault["type"] == "value_error" and not named:  # of the request as a whole; it names its field itself
        return refusal(422, _reason(fault))
    if not named:
        return refusal(422, "the body must be a JSON object, sent as `Content-Type: application/json`")
    return refusal(422, f"{named}: {_reason(fault)}")


def _place(fault: Mapping[str, Any]) -> list[str]:
    steps = list(map(str, fault["loc"][1:]))
    return steps if fault["type"] == "extra_forbidden" else [step for step in steps if not _TYPE_NAME.fullmatch(step)]


def _reason(fault: Mapping[str, Any]) -> str:
    if fault["type"] == "string_pattern_mismatch":
        return "must not be blank"
    if fault["type"] == "too_long":
        return f"has {len(fault['input'])} items, and may have at most {fault['ctx']['max_length']}"
    if "UploadFile" in fault["msg"]:
        return "must be a file, as in `curl -F file=@cat.png`"
    return re.sub(r"^Value error, | or (instance of|object to extract).*", "", fault["msg"])


async def failed_request(request: Request, error: Exception) -> JSONResponse:
    """The rest of a request has been checked by now, so any other fault is the machine's: a full disk, lost weights."""
    if isinstance(error, HTTPException):
        if not isinstance(error.__cause__, OSError):
            return refusal(error.status_code, error.detail, error.headers)
        error = error.__cause__  # FastAPI blames the client when it cannot put a large upload on the disk
    if isinstance(error, BrokenImage):
        return refusal(422, f"file: {error.reason}")
    if isinstance(error, UnknownEntry):
        return refusal(404, "the library has no such meme; it may have been removed")
    if isinstance(error, FieldTooLong | TooManyChats):
        return refusal(422, str(error))
    log.error("%s", error)
    if isinstance(error, OSError) and error.strerror:
        return refusal(503, f"the server could not read or write a file: {error.strerror}")
    return refusal(503, str(error).replace(str(request.app.state.library_path), "the library"))
