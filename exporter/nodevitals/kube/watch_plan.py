"""How long each watch is asked to last.

Silence proves nothing, since the server owes us no bookmarks. Nor does an accepted watch: a proxy may hold back its
body, or its first event may say that our version is too old. Proof is an event, or an end when it is due.
"""

import random

SILENCE = 75.0
"""Bookmarks come every minute, where they come at all."""
LONGEST_WATCH = 600
_TRIAL, _TRIAL_SILENCE = 1, 10.0


class WatchPlan:
    def __init__(self, *, silence: float) -> None:
        self.on_trial = False
        """After any break, the next watch is a very short one that must prove itself."""
        self._silence = silence
        self._expects_bookmarks = True
        self._unaccepted = 0

    @property
    def silence(self) -> float:
        return min(self._silence, _TRIAL_SILENCE) if self.on_trial else self._silence

    def begin(self) -> int:
        """Returns the lifetime to ask for."""
        if self.on_trial:
            return _TRIAL
        self._unaccepted += 1
        if self._expects_bookmarks:
            return random.randint(LONGEST_WATCH // 2, LONGEST_WATCH)
        # The server ends it before we would, which also keeps the connection for the next.
        return max(int(self._silence * random.uniform(0.85, 0.95)), _TRIAL)

    def accepted(self) -> None:
        if not self.on_trial:
            self._unaccepted = 0

    def failed(self, *, answered: bool) -> None:
        # A proxy that holds back whole responses lets every trial through, and no watch of use.
        self.on_trial = answered or self._unaccepted < 2

    def bookmarked(self) -> None:
        self._expects_bookmarks = True

    def interrupted(self) -> None:
        self.on_trial, self._expects_bookmarks = True, False
