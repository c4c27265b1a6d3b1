"""The API's health, in a process that has no pod cache to report it."""

from collections.abc import Iterator
from typing import Any

from prometheus_client import Metric

from nodevitals.families import source_up
from nodevitals.kube.watch import Watch
from nodevitals.parts import Part


class ApiHealth(Part):
    def __init__(self, nodes: Watch[Any]) -> None:
        self._nodes = nodes

    def collect(self) -> Iterator[Metric]:
        yield source_up({"apiserver": self._nodes.current})
