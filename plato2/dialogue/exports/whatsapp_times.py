"""The time that starts each message of a WhatsApp export, which is written as the phone's region writes it."""

import re
from collections.abc import Sequence
from datetime import date, datetime, timezone
from itertools import pairwise
from typing import NamedTuple

# iPhone: "[31/01/2024, 15:04:05] ". Android: "1/31/24, 3:04 PM - ". Words may stand before and after the clock, and in
# some regions the clock comes first.
_DATE = r"(?P<first>\d{1,4})[-/.年] ?(?P<second>\d{1,2})[-/.月] ?(?P<third>\d{1,4})"
_CLOCK = r"(?P<hours>\d{1,2})(?:[:.]| h )(?P<minutes>\d\d)(?:[:.](?P<seconds>\d\d))?"
_STAMPS = (
    rf"{_DATE}(?P<before>[^\d\[\]]{{1,20}}?){_CLOCK}(?P<after>[^\d\[\]:]{{0,24}}?)",
    rf"(?P<before>[^\d\[\]]{{0,12}}?){_CLOCK}(?P<after>[^\d\[\]:]{{1,24}}?){_DATE}[日.]?",
)
_FORMS = tuple(re.compile(form.format(stamp)) for stamp in _STAMPS for form in (r"\[{}\]:? ", "{} [-–] ", "{}: "))
_AFTERNOON = re.compile(
    r"\bp\.? ?m\b|nachm|abends|mittags|tarde|noite|noche|afternoon|evening|night|\bch\b|\bös\b|μ\.?μ|م|"
    r"下午|中午|傍晚|晚上|午後|오후|अपराह्न|दोपहर|शाम|रात|sore|malam|ptg",
    re.IGNORECASE,
)
_MORNING = re.compile(
    r"\ba\.? ?m\b|vorm|morgens|nachts|manhã|mañana|madrugada|morning|\bsa\b|\böö\b|π\.?μ|ص|"
    r"上午|凌晨|清晨|早上|半夜|午前|오전|पूर्वाह्न|सुबह|pagi|\bpg\b",
    re.IGNORECASE,
)
_ORDERS = ((2, 1, 0), (2, 0, 1), (0, 1, 2))  # where the year, the month and the day stand
_BUDDHIST_ERA = 543
_EPOCH = date(1970, 1, 1).toordinal()


class Stamp(NamedTuple):
    date: tuple[int, int, int]  # as written
    seconds: int  # since midnight

    @property
    def id(self) -> str:
        """The same whichever way the date is read."""
        return f"whatsapp {sorted(number % 100 for number in self.date)} {self.seconds // 60}"


def form_of(line: str) -> re.Pattern[str] | None:
    return next((form for form in _FORMS if form.match(line)), None)


def stamp_from(match: re.Match[str]) -> Stamp:
    first, second, third, minutes, seconds = match.group("first", "second", "third", "minutes", "seconds")
    hour, words = int(match["hours"]), f"{match['before']} {match['after']}"
    if hour <= 12 and ((afternoon := _AFTERNOON.search(words)) or _MORNING.search(words)):
        hour = hour % 12 + 12 * bool(afternoon)
    return Stamp((int(first), int(second), int(third)), 3600 * hour + 60 * int(minutes) + int(seconds or 0))


def stamp_at(minute: int) -> Stamp:
    """Of a time as `times_of` gives it, in minutes."""
    day = date.fromordinal(min(max(1, _EPOCH + minute // 1440), date.max.toordinal()))
    return Stamp((day.year, day.month, day.day), 60 * (minute % 1440))


def times_of(stamps: Sequence[Stamp]) -> list[float | None]:
    """In seconds. The order of day, month and year is that which makes dates valid, in order, and close together."""
    dates = list(dict.fromkeys(stamp.date for stamp in stamps))

    def oddness(days: list[float | None]) -> tuple[int, int, float]:
        steps = [later - day for day, later in pairwise(day for day in days if day is not None)]
        return days.count(None), sum(step < 0 for step in steps), sum(map(abs, steps))

    readings = ([_midnight(*(written[place] for place in order)) for written in dates] for order in _ORDERS)
    midnights = dict(zip(dates, min(readings, key=oddness), strict=True))
    return [None if (day := midnights[stamp.date]) is None else day + stamp.seconds for stamp in stamps]


def _midnight(year: int, month: int, day: int) -> float | None:
    year = year + 2000 if year < 100 else year - _BUDDHIST_ERA if year > 2400 else year
    try:
        return datetime(year, month, day, tzinfo=timezone.utc).timestamp()
    except ValueError:
        return None
