"""Calls to the API server through the kubernetes package's raw client, each with a deadline."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from enum import StrEnum
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import urlencode

import msgspec
import urllib3
from kubernetes.client.configuration import Configuration
from kubernetes.client.exceptions import ApiException
from kubernetes.client.rest import RESTClientObject
from prometheus_client import Metric

from nodevitals import __version__
from nodevitals.families import counter
from nodevitals.kube.credentials import authorization
from nodevitals.kube.objects import Record
from nodevitals.kube.resources import Resource
from nodevitals.kube.server_clock import ServerClock
from nodevitals.parts import Part
from nodevitals.settings.values import SettingsError
from nodevitals.text import clip, describe
from nodevitals.threads import in_thread, reading_ahead

T = TypeVar("T")
Query = Mapping[str, str]
Lines = AsyncIterator[list[bytes]]
"""A watch's body: the lines that arrived together."""

DEADLINE = 10.0
PAGE_SIZE = 500
_MAX_RETRY_AFTER = 300
_METHODS = {"get": "GET", "list": "GET", "watch": "GET", "create": "POST", "patch": "PATCH", "delete": "DELETE"}


class Patch(StrEnum):
    MERGE = "application/merge-patch+json"
    STRATEGIC = "application/strategic-merge-patch+json"
    APPLY = "application/apply-patch+yaml"


class ApiError(Exception):
    """`status` is the HTTP status, or 0 when there was no usable answer."""

    def __init__(self, message: str, *, status: int = 0, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


class Status(Record, frozen=True):
    code: int = 0
    message: str = ""


class _ListMetadata(Record, frozen=True):
    resource_version: str = ""
    next_page: str = msgspec.field(default="", name="continue")


class Page(Record, frozen=True):
    metadata: _ListMetadata
    items: list[msgspec.Raw] | None


def decode(content: bytes | msgspec.Raw, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(content, type=kind)
    except msgspec.DecodeError as error:
        raise ApiError(f"the API's answer is malformed: {error}") from None


class Api(Part):
    """Every method raises ApiError, whose message names the verb and the resource."""

    def __init__(self, load_configuration: Callable[[], Configuration], *, field_manager: str) -> None:
        self._load_configuration = load_configuration
        self._client = RESTClientObject(load_configuration())
        self._field_manager = field_manager
        self._requests: Counter[tuple[str, ...]] = Counter()
        self._clock = ServerClock(wall=time.time(), now=time.monotonic())

    def now(self) -> float:
        """By the server's clock, once it has answered."""
        return self._clock.at(time.monotonic())

    @property
    def configuration(self) -> Configuration:
        configuration: Configuration = self._client.configuration
        return configuration

    def reload_credentials(self) -> None:
        """After a 401: the token file may have been swapped. It blocks."""
        # Caught halfway through its replacement, the file is simply read again at the next 401.
        with contextlib.suppress(SettingsError):
            self._client = RESTClientObject(self._load_configuration())

    async def get(self, resource: Resource, name: str, kind: type[T]) -> T:
        return decode((await self._request("get", resource, name)).data, kind)

    async def find(self, resource: Resource, name: str, kind: type[T]) -> T | None:
        try:
            return await self.get(resource, name, kind)
        except ApiError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise

    async def pages(self, resource: Resource, selector: Query) -> AsyncIterator[Page]:
        """The objects as they are now, left undecoded, so that a long list is never held whole."""
        query = {**selector, "limit": str(PAGE_SIZE)}
        while True:
            page = decode((await self._request("list", resource, query=query)).data, Page)
            yield page
            if not page.metadata.next_page:
                return
            query["continue"] = page.metadata.next_page

    async def list(self, resource: Resource, selector: Query, kind: type[T]) -> Sequence[T]:
        return [decode(item, kind) async for page in self.pages(resource, selector) for item in page.items or ()]

    async def text(self, resource: Resource, name: str, query: Query) -> str:
        return (await self._request("get", resource, name, query=query)).data.decode(errors="replace")

    async def create(self, resource: Resource, body: Mapping[str, Any], *, name: str = "") -> bytes:
        """Returns the answer. Only a subresource needs a `name`."""
        query = {"fieldManager": self._field_manager}
        return (await self._request("create", resource, name, query=query, body=body)).data

    async def delete(self, resource: Resource, name: str) -> None:
        await self._request("delete", resource, name)

    async def patch(self, resource: Resource, name: str, style: Patch, body: Mapping[str, Any]) -> None:
        query = {"fieldManager": self._field_manager} | ({"force": "true"} if style is Patch.APPLY else {})
        await self._request("patch", resource, name, query=query, body=body, content_type=style.value)

    @contextlib.asynccontextmanager
    async def watch(self, resource: Resource, query: Query, *, silence: float) -> AsyncIterator[Lines]:
        """The lines end when the server closes the stream, or has been silent for too long."""
        response = await self._request("watch", resource, query={**query, "watch": "true"}, silence=silence)
        try:
            async with reading_ahead(lambda: _read(response, resource), at_most=128) as pieces:
                yield _lines(pieces)
        finally:
            # Unblocks a thread that is still reading; it raises if the stream has already ended.
            with contextlib.suppress(OSError, RuntimeError, ValueError):
                response.shutdown()
            response.close()

    async def _request(
        self,
        verb: str,
        resource: Resource,
        name: str = "",
        *,
        query: Query | None = None,
        body: Mapping[str, Any] | None = None,
        content_type: str = "application/json",
        silence: float = DEADLINE,
    ) -> urllib3.HTTPResponse:
        def send() -> urllib3.HTTPResponse:
            headers = {
                "Accept": "application/json",
                "Content-Type": content_type,
                "User-Agent": f"nodevitals/{__version__}",
                **authorization(self.configuration),
            }
            url = f"{self.configuration.host}{resource.path(name)}?{urlencode(query or {})}"
            reply = self._client.request(  # type: ignore[no-untyped-call]
                _METHODS[verb], url, headers, body, None, (DEADLINE, silence)
            )
            response: urllib3.HTTPResponse = reply.response
            if verb != "watch" or response.status != HTTPStatus.OK:
                response.read(cache_content=True)
            return response

        def send_with_current_token() -> urllib3.HTTPResponse:
            response = send()
            if response.status == HTTPStatus.UNAUTHORIZED:
                self.reload_credentials()
                response = send()
            return response

        # Both results exist from the first request on, so that rate() sees the first failure.
        for result in ("success", "error"):
            self._requests[verb, str(resource), result] += 0
        asked_at = time.monotonic()
        try:
            async with asyncio.timeout(DEADLINE):
                response = await in_thread(send_with_current_token)
        except (OSError, urllib3.exceptions.HTTPError, ApiException) as error:
            self._requests[verb, str(resource), "error"] += 1
            raise ApiError(f"cannot {verb} {resource}: {_root_cause(error)}") from None
        succeeded = 200 <= response.status < 300
        self._requests[verb, str(resource), "success" if succeeded else "error"] += 1
        if not succeeded:
            raise _refusal(f"cannot {verb} {resource}", response)
        # Not from a refusal, which may be a proxy's.
        self._clock.observe(response.headers.get("Date", ""), asked_at=asked_at, now=time.monotonic())
        return response

    def collect(self) -> Iterator[Metric]:
        yield counter(
            "nodevitals_api_requests_total",
            "Requests to the API server, by result: success or error.",
            ["verb", "resource", "result"],
            self._requests,
        )


async def _lines(pieces: AsyncIterator[bytes]) -> Lines:
    unfinished = b""
    async for piece in pieces:
        *lines, unfinished = (unfinished + piece).split(b"\n")
        if lines:
            yield lines


def _read(response: urllib3.HTTPResponse, resource: Resource) -> bytes:
    try:
        return response.read1(32 * 1024)
    except urllib3.exceptions.ReadTimeoutError:
        return b""
    except (OSError, urllib3.exceptions.HTTPError) as error:
        raise ApiError(f"cannot watch {resource}: {_root_cause(error)}") from None


def _root_cause(error: BaseException) -> str:
    """urllib3 wraps the cause in layers that name its own objects."""
    while not isinstance(error, OSError) and (inner := error.__cause__ or error.__context__):
        error = inner
    return describe(error)


def _refusal(attempt: str, response: urllib3.HTTPResponse) -> ApiError:
    try:
        detail = decode(response.data, Status).message
    except ApiError:
        detail = clip(response.data, 200).strip()
    retry_after = response.headers.get("Retry-After", "")
    return ApiError(
        clip(f"{attempt}: HTTP {response.status}: {detail}"),
        status=response.status,
        retry_after=min(int(retry_after), _MAX_RETRY_AFTER) if retry_after.isdecimal() else 0,
    )
