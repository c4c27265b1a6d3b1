"""A small HTTP server for GET requests, with a bound on what any client can hold."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from http import HTTPStatus

import httptools

from nodevitals.logs import log
from nodevitals.settings.values import Address, SettingsError
from nodevitals.text import describe

MAX_REQUEST_BYTES = 16 * 1024
MAX_CONNECTIONS = 64
DEADLINE = 10.0


@dataclass
class Request:
    """Filled in by httptools, through the `on_` methods."""

    target: str = ""
    headers: dict[str, str] = field(default_factory=dict)

    def on_url(self, url: bytes) -> None:
        self.target += url.decode("latin-1")

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.decode("latin-1").lower()] = value.decode("latin-1")

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]


@dataclass(frozen=True)
class Response:
    status: HTTPStatus
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=lambda: {"Content-Type": "text/plain; charset=utf-8"})

    def head(self) -> bytes:
        headers = {
            **self.headers,
            "Content-Length": len(self.body),
            "X-Content-Type-Options": "nosniff",
            "Connection": "close",
        }
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"HTTP/1.1 {self.status.value} {self.status.phrase}\r\n{lines}\r\n".encode()


Responder = Callable[[Request], Awaitable[Response]]


async def listen(address: Address, respond: Responder) -> asyncio.Server:
    connections: list[asyncio.StreamWriter] = []

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # The oldest gives way: turning away the newest would let idle clients fail our liveness probe.
        if len(connections) >= MAX_CONNECTIONS:
            connections.pop(0).transport.abort()
        connections.append(writer)
        try:
            async with asyncio.timeout(DEADLINE):
                reply = await _answer(reader, respond)
                if not writer.is_closing():
                    writer.write(reply)
                    writer.close()
                    await writer.wait_closed()
        except (OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            pass  # the client left or stalled, or the process is stopping
        finally:
            writer.transport.abort()
            if writer in connections:
                connections.remove(writer)

    try:
        return await asyncio.start_server(serve, address.host or None, address.port, limit=MAX_REQUEST_BYTES)
    except OSError as error:
        raise SettingsError(f"--listen: cannot listen on {address}: {describe(error)}") from None


async def _answer(reader: asyncio.StreamReader, respond: Responder) -> bytes:
    request = Request()
    parser = httptools.HttpRequestParser(request)
    try:
        # An offer to upgrade (curl --http2) may be ignored.
        with contextlib.suppress(httptools.HttpParserUpgrade):
            parser.feed_data(await reader.readuntil(b"\r\n\r\n"))
    except asyncio.LimitOverrunError:
        return Response(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE).head()
    except httptools.HttpParserError:
        return Response(HTTPStatus.BAD_REQUEST).head()
    method = parser.get_method()
    if method not in (b"GET", b"HEAD"):
        return Response(HTTPStatus.METHOD_NOT_ALLOWED, headers={"Allow": "GET, HEAD"}).head()
    try:
        response = await respond(request)
    except Exception:
        log.exception("request crashed", extra={"path": request.path})
        response = Response(HTTPStatus.INTERNAL_SERVER_ERROR)
    return response.head() + (response.body if method == b"GET" else b"")
