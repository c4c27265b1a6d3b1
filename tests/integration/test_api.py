"""Answers that the lab's API server does not give on demand."""

import asyncio
import json
import time

import pytest

from nodevitals.cluster_dns.karmada import Karmada
from nodevitals.kube.api import ApiError
from nodevitals.kube.events import EventRecorder, Subject
from nodevitals.kube.objects import Pod
from nodevitals.kube.readers import whole
from nodevitals.kube.resources import PODS
from nodevitals.kube.watch import Watch
from nodevitals.kube.work_queue import WorkQueue
from nodevitals.probes.outcome import State
from nodevitals.probes.status_writer import StatusWriter
from nodevitals.probes.tracker import Result
from tests.integration.peers import Script, api_at, response
from tests.scrape import Scrape
from tests.unit.records import probe
from tests.waiting import eventually


def item(uid, version="1"):
    return {"metadata": {"uid": uid, "resourceVersion": version}}


def listing(*uids, version="1", **metadata):
    return response(200, {"metadata": {"resourceVersion": version, **metadata}, "items": [item(uid) for uid in uids]})


def stream(*events, then_silent=False):
    async def write(writer):
        writer.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n")
        content = "".join(json.dumps({"type": kind, "object": body}) + "\n" for kind, body in events).encode()
        for start in range(0, len(content), 50):  # events straddle the chunks
            writer.write(b"%x\r\n%s\r\n" % (len(chunk := content[start : start + 50]), chunk))
        if then_silent:
            await asyncio.Event().wait()
        writer.write(b"0\r\n\r\n")

    return write


async def watching(serve, *replies, **options):
    server = Script(*replies)
    return Watch(api_at(await serve(server)), PODS, whole(Pod), {}, **options), server.requests


async def test_pages_are_joined_and_a_silent_watch_resumes_from_its_bookmark(serve):
    events = [("ADDED", item("c", "2")), ("DELETED", item("a", "3")), ("BOOKMARK", item("", "9"))]
    pages = listing("a", **{"continue": "next"}), listing("b")
    watch, requests = await watching(serve, *pages, stream(*events, then_silent=True), stream(), silence=1)
    await watch.step()
    assert (list(watch.objects), watch.current) == (["b", "c"], True)
    await watch.step()
    assert "continue=next" in requests[1]
    assert "resourceVersion=9&" in requests[3]


@pytest.mark.parametrize("gone", [response(410, {"code": 410}), stream(("ERROR", {"code": 410, "message": "too old"}))])
async def test_410_gone_relists_and_drops_what_was_deleted_meanwhile(serve, gone):
    watch, requests = await watching(serve, listing("a", "b"), gone, listing("b", version="7"), stream())
    await watch.step()
    await watch.step()
    assert (list(watch.objects), watch.error) == (["b"], "")
    assert "resourceVersion=7&" in requests[3]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (response(403, {"message": "no"}), "cannot watch pods: HTTP 403: no"),
        (response(502, b"<html>proxy</html>"), "HTTP 502: <html>proxy</html>"),
        (stream(("ADDED", {"metadata": 7})), "malformed"),
        (b"", "cannot watch pods: Remote end closed connection without response"),
    ],
    ids=range(4),
)
async def test_a_failed_watch_keeps_its_objects_but_is_not_current(serve, reply, cause):
    watch, _ = await watching(serve, listing("a"), stream(), reply)
    await watch.step()
    await watch.step()
    assert (list(watch.objects), watch.current) == (["a"], False)
    assert cause in watch.error


async def test_retry_after_is_honoured(serve):
    watch, _ = await watching(serve, response(429, Retry_After=17))
    assert await watch.step() == 17


async def test_a_429_while_a_new_crds_storage_starts_is_retried_without_a_word(serve, caplog):
    starting = response(429, {"message": "storage is (re)initializing"}, Retry_After=1)
    watch, _ = await watching(serve, starting, listing("a"), starting, stream())
    for _ in range(2):
        assert await watch.step() >= 1
        assert (watch.current, watch.error) == (False, "")
    await watch.step()
    assert (watch.current, caplog.records) == (True, [])


async def test_a_429_that_lasts_is_a_fault(serve):
    watch, _ = await watching(serve, response(429, {"message": "too many requests"}))
    errors = []
    for _ in range(8):
        await watch.step()
        errors.append(watch.error)
    assert (errors[0], errors[-1]) == ("", "cannot list pods: HTTP 429: too many requests")


async def test_a_409_is_retried_with_the_latest_state_and_the_spec_is_untouched(serve, run_loops):
    subject = probe()

    async def conflict(writer):
        status.note(subject.key, Result(State.FAILED, "", time.time()))
        writer.write(response(409))

    server = Script(conflict, response())
    status = StatusWriter(api_at(await serve(server)), "n1", lambda: [subject])
    status.note(subject.key, Result(State.SUCCEEDED, "", time.time()))
    run_loops(status.loop)
    await eventually(lambda: len(server.requests) == 2)
    head, _, body = server.requests[1].partition("\r\n\r\n")
    assert head.startswith("PATCH /apis/apps.kruise.io/v1alpha1/nodepodprobes/n1/status?")
    assert "application/merge-patch+json" in head
    assert list(json.loads(body)) == ["status"]
    assert json.loads(body)["status"]["podProbeStatuses"][0]["probeStates"][0]["state"] == "Failed"


async def test_an_event_is_retried_under_one_name_and_a_refused_one_blocks_no_other(serve, run_loops):
    server = Script(response(503), response(409), response(403), response(201))
    events = EventRecorder(api_at(await serve(server)), "n1")
    for message in "abc":
        events.record(Subject.node("n1"), "Reason", message, warning=False)
    run_loops(*events.loops)
    await eventually(lambda: len(server.requests) == 4)
    sent = [json.loads(request.partition("\r\n\r\n")[2]) for request in server.requests]
    assert [event["message"] for event in sent] == list("aabc")
    assert sent[0] == sent[1]
    assert Scrape(events.collect()).value("nodevitals_events_dropped_total") == 1


async def test_events_are_limited_for_each_subject_and_in_all():
    events = EventRecorder(api_at(1), "n1")

    def dropped_after(names):
        for name in names:
            events.record(Subject("Pod", "shop", name, name), "Reason", "", warning=True)
        return Scrape(events.collect()).value("nodevitals_events_dropped_total")

    assert dropped_after(["flapping"] * 100) == 75
    assert dropped_after(map(str, range(975))) == 75
    assert dropped_after(["one too many"]) == 76


async def test_a_resource_stays_unserved_through_other_errors_until_it_is_listed(serve):
    watch, _ = await watching(serve, response(404), response(429), listing(), stream(), optional=True)
    seen = []
    for _ in range(3):
        await watch.step()
        seen.append((watch.unserved, watch.current))
    assert seen == [(True, False), (True, False), (False, True)]


async def test_karmada_is_written_after_a_pause_that_nobody_wakes_it_from(serve, run_loops):
    server, wanted = Script(response(200, {"metadata": {"resourceVersion": "7"}})), iter([None])
    karmada = Karmada(api_at(await serve(server)), "member", lambda: next(wanted, "True"))
    run_loops(karmada.loop)
    await eventually(lambda: karmada.holds == "True")
    assert json.loads(server.requests[1].partition("\r\n\r\n")[2])["metadata"] == {"resourceVersion": "7"}


async def test_a_hung_write_holds_up_no_other_and_a_failed_one_is_planned_again(run_loops):
    attempts = []

    async def write(key):
        attempts.append(key)
        if key == "hung":
            await asyncio.Event().wait()
        if attempts.count(key) == 1:
            raise ApiError("conflict", status=409)

    queue = WorkQueue("testing", lambda key: lambda: write(key), per_second=100)
    run_loops(queue.loop)
    queue.add("hung")
    await eventually(lambda: attempts)
    for key in ("hung", "other", "other"):
        queue.add(key)
    assert await eventually(lambda: attempts == ["hung", "other", "other"])
