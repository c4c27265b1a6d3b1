"""The API server's time, for comparing with what it has stamped. A node's own clock may be wrong, or be stepped."""

import contextlib
from email.utils import parsedate_to_datetime


class ServerClock:
    """Runs on the monotonic clock from our own time of day, and is set only when an answer proves it wrong."""

    def __init__(self, *, wall: float, now: float) -> None:
        self._offset = wall - now

    def at(self, now: float) -> float:
        return now + self._offset

    def observe(self, date: str, *, asked_at: float, now: float) -> None:
        """`date` is an answer's header. It was made since `asked_at`, and rounded down to the second."""
        with contextlib.suppress(ValueError):
            stamped = parsedate_to_datetime(date).timestamp()
            self._offset = min(max(self._offset, stamped - now), stamped + 1 - asked_at)
