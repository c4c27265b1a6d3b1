"""Writes the NodePodProbe's status."""

import math
import random
import time
from collections.abc import Callable, Collection, Mapping

from nodevitals.kube.api import Api, ApiError, Patch
from nodevitals.kube.resources import NODE_POD_PROBES
from nodevitals.kube.retry import Retry
from nodevitals.loops import Loop
from nodevitals.probes.spec import Probe, ProbeKey
from nodevitals.probes.status import render
from nodevitals.probes.status_pace import REFRESH, StatusPace
from nodevitals.probes.tracker import Result


class StatusWriter:
    def __init__(self, api: Api, node_name: str, probes: Callable[[], Collection[Probe]]) -> None:
        self._api = api
        self._node_name = node_name
        self._probes = probes
        self._retry = Retry("writing probe status")
        self.loop = Loop("probe status", self.step)
        self.start_over({}, has_strays=False)

    def start_over(self, stored: Mapping[ProbeKey, Result], *, has_strays: bool) -> None:
        """For another object, or none, which holds `stored`."""
        newest = max((result.probed_at or 0.0 for result in stored.values()), default=time.time())
        # A restart does not postpone the refresh, nor do agents that start together refresh together.
        wait = max(REFRESH - abs(time.time() - newest), random.uniform(10, 60))
        self._pace = StatusPace(stored, refresh_at=time.monotonic() + wait, has_strays=has_strays)
        self._retry.backoff.reset()
        self._wake_at = math.inf
        self.loop.wake()

    def note(self, key: ProbeKey, result: Result) -> None:
        due_at = self._pace.note(key, result, time.monotonic())
        if due_at < self._wake_at and not self._retry.backoff.failing:
            self._wake_at = due_at
            self.loop.wake()

    def forget(self, key: ProbeKey) -> None:
        self._pace.forget(key)
        self.loop.wake()

    async def step(self) -> float:
        pace, backoff = self._pace, self._retry.backoff
        # A write that timed out may have landed, so after a failure we write whatever the pace says.
        self._wake_at = backoff.retry_at if backoff.failing else pace.due_at()
        if self._wake_at > time.monotonic():
            return self._wake_at - time.monotonic()
        results = pace.to_write(time.monotonic())
        body = {"status": {"podProbeStatuses": render(self._probes(), results)}}
        try:
            await self._api.patch(NODE_POD_PROBES.status, self._node_name, Patch.MERGE, body)
        except ApiError as error:
            # If the object was replaced meanwhile, the new one has not failed.
            if pace is self._pace:
                self._retry.failed(error)
        else:
            pace.wrote(results, time.monotonic())
            self._retry.succeeded()
        return 0
