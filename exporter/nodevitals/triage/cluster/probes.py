"""The probes' stored states, where an agent still stands behind them."""

from collections import Counter
from collections.abc import Iterator, Sequence

from nodevitals.probes.outcome import State
from nodevitals.probes.status_pace import is_expired
from nodevitals.sections import counted
from nodevitals.triage.cluster.agents import Skipped, Watched
from nodevitals.triage.cluster.conditions import look_closer
from nodevitals.triage.cluster.own_pods import SETTLING
from nodevitals.triage.cluster.records import Probes
from nodevitals.triage.cluster.snapshot import Snapshot
from nodevitals.triage.probe_states import is_waiting
from nodevitals.triage.report import Item, Level, Section, seconds


def probes_section(snapshot: Snapshot, nodes: Sequence[Watched]) -> Section:
    if snapshot.probes is None:
        return Section("probes", "they could not be read", blind=True)
    by_name = {each.name: each for each in nodes}
    items: list[Item] = []
    states: Counter[str] = Counter()
    blind = False
    for probes in snapshot.probes:
        watched = by_name.get(probes.node)
        # An object may outlive its node, and nothing that it says is current while the node is not Ready.
        gone = watched.skipped is Skipped.NOT_READY if watched else snapshot.nodes is not None
        if gone or not probes.listed:
            continue
        agent_down = bool(watched and "probes" in watched.blind)
        blind |= agent_down
        if silence := _silence(probes, snapshot.now):
            states["unknown"] += probes.listed
            if not agent_down and not (watched and watched.skipped is Skipped.JOINING):
                command = look_closer(snapshot, watched, "probes") if watched else ""
                items.append(
                    Item(
                        Level.UNSEEN, "probes_unreported", silence, probes.node, since=probes.refreshed_at, next=command
                    )
                )
            continue
        failed = sum(state.state == State.FAILED for _, state in probes.others)
        succeeded = 0 if agent_down else probes.succeeded
        states.update(succeeded=succeeded, failed=failed, unknown=max(probes.listed - succeeded - failed, 0))
        items += _items(snapshot, probes)
    if not states.total():
        return Section("probes", "none is set", off=True)
    tally = ", ".join(f"{count} {state}" for state, count in sorted(states.items()) if count)
    return Section(
        "probes",
        f"{counted(states.total(), 'probe')}: {tally}",
        items,
        blind=blind or states["unknown"] == states.total(),
    )


def _silence(probes: Probes, now: float) -> str:
    if not probes.succeeded and not probes.others:
        return "its probes have no status" if now - probes.changed_at > SETTLING else ""
    if probes.refreshed_at and is_expired(probes.refreshed_at, period=probes.shortest_period, wall=now):
        return "the status of its probes is no longer refreshed"
    return ""


def _items(snapshot: Snapshot, probes: Probes) -> Iterator[Item]:
    for pod, state in probes.others:
        since = seconds(state.last_transition_time)
        if state.state == State.FAILED:
            level, kind, verb = Level.FINDING, "probe_failed", ["logs", pod.name, "--all-containers", "--tail", "50"]
        elif is_waiting(state.message) or _only_just(since, snapshot.now):
            continue  # in a large cluster, some pod is always starting
        else:
            level, kind, verb = Level.UNSEEN, "probe_unknown", ["describe", "pod", pod.name]
        command = snapshot.request.kubectl("-n", pod.namespace, *verb)
        detail = state.message.strip() or "no message was stored"
        yield Item(level, kind, detail, probes.node, pod.namespace, pod.name, state.name, since, next=command)


def _only_just(since: float | None, now: float) -> bool:
    return since is not None and abs(now - since) < SETTLING
