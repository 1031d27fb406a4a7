"""Strict, typed settings, and key=value overrides of them."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from plato2.errors import UserError, did_you_mean


class Strict(BaseModel):
    """Settings that refuse unknown keys and cannot change once made."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


S = TypeVar("S", bound=BaseModel)


def override(values: Mapping[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    """`values` with each `section.key=value` applied. A value stays text, for the settings to type, unless it is
    `null` or a `[list]`."""
    result = dict(values)
    for item in overrides:
        key, equals, text = (part.strip() for part in item.partition("="))
        if not (key and equals):
            raise UserError(f'"{item}" is not a setting; write key=value, such as train.epochs=2')
        *sections, name = key.split(".")
        level = result
        for section in sections:
            inner = level.get(section) or {}
            if not isinstance(inner, Mapping):
                raise UserError(f"{item}: {section} is a single value, not a section")
            level[section] = dict(inner)
            level = level[section]
        if text.startswith("[") and text.endswith("]"):
            level[name] = [part.strip() for part in text[1:-1].split(",") if part.strip()]
        else:
            level[name] = None if text == "null" else text
    return result


def parse(kind: type[S], values: Any, source: str | Path) -> S:
    """`values` as `kind`, or one line on the first thing that is wrong with them."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        # A misspelt key also leaves its setting missing, and is the more useful of the two to hear about.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        raise UserError(f"{source}: unknown setting {key}; {_correction(key, kind)}")
    if fault["type"] == "missing":
        raise UserError(f"{source}: {key} is required")
    reason = fault["msg"].removeprefix("Value error, ")
    place = f"{key}={str(fault['input'])[:60]}: " if key else ""
    raise UserError(f"{source}: {place}{reason[0].lower()}{reason[1:]}")


def _correction(key: str, kind: type[BaseModel]) -> str:
    known = list(setting_keys(kind))
    by_last_part = {full.rpartition(".")[2]: full for full in known}
    if elsewhere := get_close_matches(key.rpartition(".")[2], by_last_part, n=1, cutoff=0.8):
        known = [full for full in known if full.rpartition(".")[2] == elsewhere[0]]
        return f"did you mean {get_close_matches(key, known, n=1, cutoff=0)[0]}?"
    return did_you_mean(key, known)


def setting_keys(kind: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in kind.model_fields.items():
        yield prefix + name
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from setting_keys(field.annotation, f"{prefix}{name}.")
