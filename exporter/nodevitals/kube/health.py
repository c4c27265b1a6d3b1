"""The API's health, in a process that has no pod cache to report it."""

from collections.abc import Iterator
from typing import Any

from prometheus_client import Metric

from nodevitals.families import source_up
from nodevitals.kube.watch import Watch
from nodevitals.parts import Part
from nodevitals.sections import Section, Tone


class ApiHealth(Part):
    def __init__(self, nodes: Watch[Any]) -> None:
        self._nodes = nodes

    @property
    def _up(self) -> bool:
        return self._nodes.synced and not self._nodes.error

    def section(self) -> Section:
        if self._up:
            return Section("API server", Tone.GOOD, "Up")
        return Section("API server", Tone.BAD, "Down", note=self._nodes.error or "It has not been read yet.")

    def collect(self) -> Iterator[Metric]:
        yield source_up({"apiserver": self._up})
