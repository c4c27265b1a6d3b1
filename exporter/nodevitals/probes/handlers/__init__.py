"""Runs one probe once. There is a module for each protocol."""

import asyncio
import time

from nodevitals.node.runtime import Runtime
from nodevitals.probes.handlers.command import probe_exec
from nodevitals.probes.handlers.grpc import probe_grpc
from nodevitals.probes.handlers.http import probe_http
from nodevitals.probes.handlers.tcp import probe_tcp
from nodevitals.probes.outcome import Outcome, blind, timed_out
from nodevitals.probes.schema import Exec, Grpc, Handler, HttpGet
from nodevitals.probes.target import Target

# A deadline that fires this late means that the agent itself was not running.
_STALL = 0.5


async def run_handler(handler: Handler, target: Target, *, timeout: int, runtime: Runtime) -> Outcome:
    if isinstance(handler, Exec):
        return await probe_exec(handler, target, timeout=timeout, runtime=runtime)
    started = time.monotonic()
    try:
        async with asyncio.timeout(timeout):
            if isinstance(handler, HttpGet):
                return await probe_http(handler, target)
            if isinstance(handler, Grpc):
                return await probe_grpc(handler, target)
            return await probe_tcp(target)
    except TimeoutError:
        if time.monotonic() - started > timeout + _STALL:
            return blind("the agent was stalled while the probe ran")
        return timed_out(timeout)
