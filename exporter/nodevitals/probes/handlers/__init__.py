"""Runs one probe once. There is a module for each protocol."""

from nodevitals.deadlines import FairTimeout
from nodevitals.node.runtime import Runtime
from nodevitals.probes.handlers.command import probe_exec
from nodevitals.probes.handlers.grpc import probe_grpc
from nodevitals.probes.handlers.http import probe_http
from nodevitals.probes.handlers.tcp import probe_tcp
from nodevitals.probes.outcome import Outcome, timed_out
from nodevitals.probes.schema import Exec, Grpc, Handler, HttpGet
from nodevitals.probes.target import Target


async def run_handler(handler: Handler, target: Target, *, timeout: int, runtime: Runtime) -> Outcome:
    if isinstance(handler, Exec):
        return await probe_exec(handler, target, timeout=timeout, runtime=runtime)
    try:
        async with FairTimeout(timeout):
            if isinstance(handler, HttpGet):
                return await probe_http(handler, target)
            if isinstance(handler, Grpc):
                return await probe_grpc(handler, target)
            return await probe_tcp(target)
    except TimeoutError:
        return timed_out(timeout)
