"""One HTTP GET on one connection, for probes and the kubelet. The caller owns the deadline."""

import asyncio
import functools
import re
import ssl
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, cast

import httptools

MAX_HEAD_BYTES = 256 * 1024
_STATUS_LINE = re.compile(rb"HTTP/1\.[01] +([2-9]\d\d)\s")


class HttpError(Exception):
    """The peer did not answer in HTTP."""


class Reply(NamedTuple):
    status: int
    location: bytes
    body: bytes


@functools.cache
def unverified_tls() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


def encode_request(target: str, headers: Iterable[tuple[str, str]]) -> bytes:
    """The caller vouches that the target and headers hold no line breaks."""
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers)
    return f"GET {target} HTTP/1.1\r\n{lines}Connection: close\r\n\r\n".encode()


async def fetch(
    address: str,
    port: int,
    request: bytes,
    *,
    body_limit: int,
    tls: ssl.SSLContext | None = None,
    check_certificate: Callable[[dict[str, Any]], None] | None = None,
) -> Reply:
    """Send `request` and read up to `body_limit` bytes of the body. Raises OSError or HttpError.

    `check_certificate` sees the peer's certificate, and can raise, before anything is sent.
    """
    loop = asyncio.get_running_loop()
    exchange = _Exchange(loop.create_future(), body_limit, b"" if check_certificate else request)
    try:
        transport, _ = await loop.create_connection(lambda: exchange, address, port, ssl=tls)
        if check_certificate and not transport.is_closing():
            check_certificate(transport.get_extra_info("peercert"))
            transport.write(request)
        answer = await exchange.answer
    finally:
        exchange.close()
    if isinstance(answer, Exception):
        raise answer
    return answer


class _Exchange(asyncio.Protocol):
    """Both asyncio's protocol and, through the `on_` methods, httptools'."""

    def __init__(self, answer: "asyncio.Future[Reply | Exception]", body_limit: int, request: bytes) -> None:
        self.answer = answer
        self._body_limit = body_limit
        self._request = request
        self._transport: asyncio.Transport | None = None
        self._status = 0
        self._location = b""
        self._body = bytearray()
        self._ends_at_close = True
        self._head = b""
        self._unparsable = False
        self._parser = httptools.HttpResponseParser(self)
        # What the kubelet accepts must pass here too, or a Ready pod would fail for ever.
        self._parser.set_dangerous_leniencies(
            lenient_optional_cr_before_lf=True,
            lenient_headers=True,
            lenient_chunked_length=True,
            lenient_spaces_after_chunk_size=True,
        )

    def close(self) -> None:
        self.answer.cancel()
        if self._transport:
            self._transport.abort()
        # The parser refers back to us; without the cycle, memory is freed at once.
        del self._parser

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        if self._request and not self.answer.done():
            self._transport.write(self._request)

    def data_received(self, data: bytes) -> None:
        if self.answer.done():
            return
        if not self._status:
            self._head += data
        try:
            if not self._unparsable:
                self._parser.feed_data(data)
        except httptools.HttpParserUpgrade:
            self._finish()
        except httptools.HttpParserError as error:
            if self._status or not _STATUS_LINE.match(self._head):
                self._finish(HttpError(f"malformed HTTP response: {error}"))
            self._unparsable = True
        if self._unparsable:
            self._go_by_the_status_line()
        if not self._status and len(self._head) > MAX_HEAD_BYTES:
            self._finish(HttpError(f"response headers exceed {MAX_HEAD_BYTES // 1024} KiB"))

    def _go_by_the_status_line(self) -> None:
        """httptools refuses some headers that the kubelet takes: a repeated length, a space in a name."""
        status_line, end = _STATUS_LINE.match(self._head), re.search(rb"\n\r?\n", self._head)
        if status_line and end and not self._status:
            location = re.search(rb"(?im)^location:[ \t]*(\S+)", self._head[: end.start()])
            self._status, self._location = int(status_line[1]), location[1] if location else b""
            self.on_body(self._head[end.end() :])
            self._finish()

    def connection_lost(self, error: Exception | None) -> None:
        if self._status and self._ends_at_close and error is None:
            self._finish()
        else:
            self._finish(error or HttpError("connection closed before the response was complete"))

    def on_header(self, name: bytes, value: bytes) -> None:
        name = name.lower()
        if name == b"location":
            self._location = value.strip()
        elif name in (b"content-length", b"transfer-encoding"):
            self._ends_at_close = False

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        # Other 1xx responses only announce the real one.
        if status >= 200 or status == 101:
            self._status = status

    def on_body(self, chunk: bytes) -> None:
        self._body += chunk[: self._body_limit - len(self._body)]
        if len(self._body) >= self._body_limit:
            self._finish()

    def on_message_complete(self) -> None:
        if self._status:
            self._finish()

    def _finish(self, error: Exception | None = None) -> None:
        if not self.answer.done():
            self.answer.set_result(error or Reply(self._status, self._location, bytes(self._body)))
