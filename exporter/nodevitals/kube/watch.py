"""A local copy of some API objects, kept current by list and watch."""

import asyncio
import contextlib
import random
import time
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Generic, TypeVar

import msgspec

from nodevitals.kube.api import Api, ApiError, Query, Status, decode
from nodevitals.kube.objects import Object, Record
from nodevitals.kube.readers import Reader
from nodevitals.kube.resources import Resource
from nodevitals.logs import Trouble
from nodevitals.loops import Loop
from nodevitals.pacing import Backoff

T = TypeVar("T")

# The server usually sends a bookmark every minute. After a longer silence, reconnecting shows whether it is there.
SILENCE = 75.0
_SHORTEST_WATCH, _LONGEST_WATCH = 300, 600
_RECONNECT_GAP = 1.0
# Our version has been compacted; or the server is busy, or is filling its cache, as it does for each new CRD.
_ROUTINE = (HTTPStatus.GONE, HTTPStatus.TOO_MANY_REQUESTS)
_PATIENCE = 20.0


class _Event(Record, frozen=True):
    type: str
    object: msgspec.Raw


def named(name: str) -> Query:
    return {"fieldSelector": f"metadata.name={name}"}


class Watch(Generic[T]):
    """`objects`, by uid, is the last that was known. It is the present only while `current`."""

    def __init__(
        self,
        api: Api,
        resource: Resource,
        read: Reader[T],
        selector: Query,
        *,
        optional: bool = False,
        silence: float = SILENCE,
    ) -> None:
        """With `optional`, a resource that the API does not serve is no fault, and is not logged."""
        self.objects: dict[str, T] = {}
        self.current = False
        self.synced = False
        """It has been listed once, or is known not to be served."""
        self.unserved = False
        """The API said that it has no such resource, and has not listed it since."""
        self.error = ""
        self.loop = Loop(f"watch {resource}", self.step, limit=_LONGEST_WATCH + 300)
        self._api = api
        self._resource = resource
        self._read = read
        self._optional = optional
        self._selector = selector
        self._silence = silence
        self._version = ""
        self._backoff = Backoff(cap=30)
        self._failing_since = 0.0
        self._trouble = Trouble("watch", resource=str(resource))
        self._subscribers: list[Callable[[], None]] = []
        self._object_subscribers: list[Callable[[T | None, T | None], None]] = []

    @property
    def tried(self) -> bool:
        return self.current or bool(self.error)

    @property
    def only(self) -> T | None:
        """The object, for a watch of one name."""
        return next(iter(self.objects.values()), None)

    def awaited(self) -> str:
        return "" if self.synced else f"{self._resource}: {self.error or 'not read yet'}"

    def subscribe(self, callback: Callable[[], None]) -> None:
        """It is called after the objects change, and after `current` does."""
        self._subscribers.append(callback)

    def subscribe_to_objects(self, callback: Callable[[T | None, T | None], None]) -> None:
        """It is called with the old and the new record whenever they differ, on a relist too."""
        self._object_subscribers.append(callback)

    async def list_now(self) -> list[T]:
        """Ask the API, bypassing the copy."""
        objects, _ = await self._list()
        return list(objects.values())

    async def list_once(self) -> None:
        """Fill the copy, for a command that does not stay to watch."""
        try:
            objects, _ = await self._list()
        except ApiError as error:
            self._recover_from(error)
        else:
            self._replace(objects)
            self.current, self.error = True, ""
            self._notify()

    async def _list(self) -> tuple[dict[str, T], str]:
        objects = {}
        async for page in self._api.pages(self._resource, self._selector):
            for metadata, item in map(self._read, page.items or ()):
                if item is not None:
                    objects[metadata.uid] = item
        return objects, page.metadata.resource_version

    async def step(self) -> float:
        """List if need be, then follow one watch to its end."""
        started = time.monotonic()
        try:
            if not self._version:
                objects, self._version = await self._list()
                self.unserved = False
                self._replace(objects)
                self._notify()
            await self._follow()
        except ApiError as error:
            # A watch that lasted was no part of a run of failures.
            if self.current and time.monotonic() - started > self._silence:
                self._backoff.reset()
            if not self._backoff.failing:
                self._failing_since = time.monotonic()
            wait = self._backoff.failed(time.monotonic(), at_least=error.retry_after)
            patient = self._backoff.retry_at < self._failing_since + _PATIENCE
            self._recover_from(error, quietly=patient and error.status in _ROUTINE)
            return wait
        except Exception:
            self.current, self.error, self._version = False, "internal error", ""
            raise
        self._backoff.reset()
        return started + _RECONNECT_GAP - time.monotonic()

    async def _follow(self) -> None:
        lifetime = random.randint(_SHORTEST_WATCH, _LONGEST_WATCH)
        query = {
            **self._selector,
            "resourceVersion": self._version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(lifetime),
        }
        async with self._api.watch(self._resource, query, silence=self._silence) as batches:
            self.current, self.error = True, ""
            self._trouble.clear()
            self._notify()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(lifetime + self._silence):
                    async for lines in batches:
                        changes = [self._apply(decode(line, _Event)) for line in lines]
                        if any(changes):
                            self._notify()

    def _apply(self, event: _Event) -> bool:
        if event.type == "ERROR":
            status = decode(event.object, Status)
            # Whatever went wrong, resuming from the same version could repeat it for ever.
            self._version = ""
            raise ApiError(f"cannot watch {self._resource}: {status.message}", status=status.code)
        if event.type == "BOOKMARK":
            self._version = decode(event.object, Object).metadata.resource_version
            return False
        metadata, item = self._read(event.object)
        self._version = metadata.resource_version
        return self._put(metadata.uid, None if event.type == "DELETED" else item)

    def _put(self, uid: str, new: T | None) -> bool:
        old = self.objects.get(uid)
        if new == old:
            return False
        if new is None:
            del self.objects[uid]
        else:
            self.objects[uid] = new
        for callback in self._object_subscribers:
            callback(old, new)
        return True

    def _replace(self, objects: Mapping[str, T]) -> None:
        # Removals first: an object may have been made again under the same name.
        for uid in self.objects.keys() - objects.keys():
            self._put(uid, None)
        for uid, item in objects.items():
            self._put(uid, item)
        self.synced = True

    def _recover_from(self, error: ApiError, *, quietly: bool = False) -> None:
        if error.status in (HTTPStatus.GONE, HTTPStatus.GATEWAY_TIMEOUT, HTTPStatus.NOT_FOUND):
            self._version = ""
        if quietly:
            self.current = False
            self._notify()
            return
        message = str(error)
        if error.status == HTTPStatus.NOT_FOUND:
            self.unserved = True
            self._replace({})
            message = f"the API does not serve {self._resource} ({self._resource.api_version}): is its CRD installed?"
        self.current, self.error = False, message
        if self._optional and error.status == HTTPStatus.NOT_FOUND:
            self._trouble.clear()
        else:
            self._trouble.report(message)
        self._notify()

    def _notify(self) -> None:
        for callback in self._subscribers:
            callback()
