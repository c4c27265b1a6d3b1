"""Loops, the port, and the probe runner's own concurrency."""

import asyncio
import gzip
import time

import pytest

from nodevitals.http_client import fetch
from nodevitals.loops import UNTIL_WOKEN, Loop
from nodevitals.pacing import Backoff
from nodevitals.parts import Part
from nodevitals.probes.outcome import Outcome, State
from nodevitals.probes.runner import Runner
from nodevitals.probes.tracker import Result
from nodevitals.process import Process
from nodevitals.settings.values import Address, SettingsError
from nodevitals.web.routes import Routes
from nodevitals.web.server import MAX_CONNECTIONS, listen
from tests.unit.records import entry, healthy, listed, probes
from tests.waiting import eventually


async def test_a_wake_during_a_step_is_deferred_and_never_dropped(run_loops):
    steps = []

    async def step():
        steps.append(None)
        if len(steps) == 1:
            loop.wake()
            loop.wake()
        return UNTIL_WOKEN

    loop = Loop("test", step)
    run_loops(loop)
    assert await eventually(lambda: len(steps) == 2)


async def test_a_stuck_or_crashing_loop_is_unhealthy_and_an_idle_one_is_not(run_loops, monkeypatch):
    monkeypatch.setattr(Backoff, "FIRST", 0.001)

    async def idle():
        return UNTIL_WOKEN

    async def crash():
        raise KeyError

    async def vanish():
        raise asyncio.CancelledError

    part = Part()
    part.loops = [
        Loop("idle", idle, limit=0),
        Loop("a", asyncio.Event().wait, limit=0),
        Loop("b", crash),
        Loop("c", vanish),
    ]
    run_loops(*part.loops)
    assert await eventually(
        lambda: Process([part]).dead() == ["loop a is stuck", "loop b keeps crashing", "loop c has ended"]
    )


@pytest.fixture
async def port():
    routes = Routes(
        title="", sections=list, collect=Process([]).collect, dead=list, awaited=lambda: ["waiting for the API"]
    )
    server = await listen(Address("127.0.0.1", 0), routes.respond)
    yield server.sockets[0].getsockname()[1]
    server.close()


async def ask(port, request):
    return await fetch("127.0.0.1", port, request.encode() + b"\r\n\r\n", body_limit=2**20)


@pytest.mark.parametrize(
    ("request_head", "status", "body"),
    [
        ("GET /healthz?verbose HTTP/1.1", 200, b"ok\n"),
        ("GET /healthz HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: h2c", 200, b"ok\n"),
        ("GET /readyz HTTP/1.0", 503, b"waiting for the API\n"),
        ("GET /<script> HTTP/1.1", 404, b"Try /, /metrics, /healthz or /readyz.\n"),
        ("POST /metrics HTTP/1.1", 405, b""),
        ("nonsense", 400, b""),
        ("GET / HTTP/1.1\r\nA: " + "b" * 20_000, 431, b""),
    ],
    ids=range(7),
)
async def test_the_routes(port, request_head, status, body):
    reply = await ask(port, request_head)
    assert (reply.status, reply.body) == (status, body)


async def test_idle_clients_cannot_keep_a_scrape_out(port):
    idle = [await asyncio.open_connection("127.0.0.1", port) for _ in range(MAX_CONNECTIONS + 10)]
    reply = await ask(port, "GET /metrics HTTP/1.1\r\nAccept-Encoding: gzip")
    assert b"process_resident_memory_bytes" in gzip.decompress(reply.body)
    assert await idle[0][0].read() == b""
    for _, writer in idle:
        writer.close()


async def test_a_port_in_use_is_a_clear_error(port):
    with pytest.raises(SettingsError, match=f"--listen: cannot listen on 127.0.0.1:{port}: address already in use"):
        await listen(Address("127.0.0.1", port), None)


class Unheard:
    probed = changed = removed = lambda *_: None


def runner(run_handler):
    node_view = healthy()
    return Runner(
        view=lambda: node_view, run_handler=run_handler, listener=Unheard(), exec_namespaces=(), show_output=True
    )


def ports(*numbers):
    return probes(entry(*(listed(str(number), tcpSocket={"port": number}) for number in numbers)))


async def test_a_probe_that_hangs_or_crashes_never_overlaps_itself_and_delays_no_other(run_loops):
    started, cancelled = [], []

    async def handler(handler, target, timeout):
        started.append(target.port)
        if target.port == 2:
            raise KeyError
        try:
            await (asyncio.Event().wait() if target.port == 1 else asyncio.sleep(0))
        except asyncio.CancelledError:
            cancelled.append(target.port)
            raise
        return Outcome(State.SUCCEEDED)

    probing = runner(handler)
    past_its_delay = Result(State.SUCCEEDED, "", time.time() + 10**9, time.time() + 10**9)
    probing.apply(ports(1, 2, 3), dict.fromkeys(ports(1, 2, 3), past_its_delay))
    run_loops(probing.loop)
    await eventually(lambda: started.count(3) == 3)
    assert started.count(1) == 1
    assert [state for _, state in probing.states()][1:] == [State.UNKNOWN, State.SUCCEEDED]
    probing.apply(ports(3), {})
    assert await eventually(lambda: cancelled == [1])


@pytest.mark.parametrize("age", [1000, -1000], ids=["old", "before the clock was set back"])
async def test_a_stored_success_that_no_agent_has_refreshed_is_not_exported(age):
    probing, [fresh, old] = runner(None), ports(1, 2)
    probing.apply(
        ports(1, 2),
        {
            fresh: Result(State.SUCCEEDED, "", 0, time.time() - 500),
            old: Result(State.SUCCEEDED, "", 0, time.time() - age),
        },
    )
    assert [state for _, state in probing.states()] == [State.SUCCEEDED, State.UNKNOWN]
