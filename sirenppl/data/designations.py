"""What the name of a real event says: its day, and its time or its place among the day's alerts."""

import re
from typing import NamedTuple

_DESIGNATION = re.compile(
    r"(?<![a-z])(?:GW(?P<day>\d{6})(?:[_-](?P<time>\d{6}))?(?!\d)"
    r"|S(?P<alert_day>\d{6})(?P<letters>[a-z]{1,3}|(?!\d))(?![a-z]))",
    re.IGNORECASE,
)
# The UTC times of events that are known by their day alone, and of alerts whose day has another
# event or whose event has such a name. Other pairs of one day are left to their data.
_TIMES = {
    "GW150914": "095045",
    "GW151012": "095443",
    "GW151226": "033853",
    "GW170104": "101158",
    "GW170608": "020116",
    "GW170729": "185629",
    "GW170809": "082821",
    "GW170814": "103043",
    "GW170817": "124104",
    "GW170818": "022509",
    "GW170823": "131358",
    "GW190412": "053044",
    "GW190425": "081805",
    "GW190521": "030229",
    "GW190814": "211039",
    "GW200105": "162426",
    "GW200115": "042309",
    "GW230529": "181500",
    "GW231123": "135430",
    "GW250114": "082203",
    "S190412m": "053044",
    "S190425z": "081805",
    "S190426c": "152155",
    "S190521g": "030229",
    "S190521r": "074359",
    "S190814bv": "211039",
    "S190828j": "063405",
    "S190828l": "065509",
    "S191204r": "171526",
    "S200105ae": "162426",
    "S200115j": "042309",
    "S200208q": "130117",
    "S200311bg": "115853",
}
# Catalogues round one merger's time differently.
_SAME_SECONDS = 1


class Designation(NamedTuple):
    """The part of a name such as GW150914, GW150914_095045 or S190814bv."""

    day: str
    seconds: int | None
    """Since midnight, if the time is known."""
    letters: str | None
    """An alert's."""
    is_whole_name: bool

    def is_same_event(self, other: "Designation") -> bool | None:
        """For two names of one day. None if the names alone cannot tell."""
        if self.letters and other.letters:
            is_same = self.letters == other.letters
        elif self.seconds is not None and other.seconds is not None:
            is_same = abs(self.seconds - other.seconds) <= _SAME_SECONDS
        else:
            return None
        # With more text, a name may be a second analysis of the event, or a mock event like it.
        return None if is_same and not (self.is_whole_name and other.is_whole_name) else is_same


def designation(name: str) -> Designation | None:
    """The designation within an event's name, if there is one.

    >>> designation("GW190521").is_same_event(designation("GW190521_074359"))
    False
    """
    if (found := _DESIGNATION.search(name)) is None:
        return None
    day = found["day"] or found["alert_day"]
    letters = found["letters"].lower() if found["letters"] else None
    time = found["time"] or _TIMES.get(f"S{day}{letters}" if letters else f"GW{day}")
    seconds = 3600 * int(time[:2]) + 60 * int(time[2:4]) + int(time[4:]) if time else None
    return Designation(day, seconds, letters, is_whole_name=found[0] == name.strip())
