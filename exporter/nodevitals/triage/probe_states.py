"""Tells the Unknown of a probe whose pod is coming or going from one that nobody can run."""

import re

_IN_TRANSIT = re.compile(r"Waiting |No pod with uid |Container\(.*\) (is new|has not been created|has not started)$")


def is_waiting(message: str) -> bool:
    return bool(_IN_TRANSIT.match(message))
