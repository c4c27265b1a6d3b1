"""From the nodes' conditions back to the pods and DaemonSets that they name."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from nodevitals.pods.compare import Kind
from nodevitals.sections import counted
from nodevitals.text import first_few
from nodevitals.triage.cluster.agents import Watched
from nodevitals.triage.cluster.controller import Controller
from nodevitals.triage.cluster.snapshot import Snapshot
from nodevitals.triage.report import Item, Level, Section, seconds

_POD = re.compile(r"(?:uid |([^\s/]*)/)(\S+) \((\w+)\)")
_GAP = re.compile(
    r"(?:^|; )([^\s/]+)/(\S+) is not (ready )?on node \S+: (.*?)(?=; \S+/\S+ is not |; and \d+ more$|$)", re.S
)
_MORE = re.compile(r" and (\d+) more$")
_FAILING_REPLICAS = re.compile(r"but these replicas fail: (.*)")
_MEANINGS = {
    Kind.STUCK_TERMINATING: "it is past the deadline of its deletion, and has not ended",
    Kind.GHOST_IN_RUNTIME: "it still runs, but the kubelet does not know it",
    Kind.MISSING_IN_RUNTIME: "the kubelet says Running, but nothing of it runs",
    Kind.MISSING_IN_KUBELET: "the API binds it to the node, but the kubelet does not know it",
    Kind.MISSING_IN_API: "the kubelet still runs it, but the API no longer has it",
}


def pods_section(snapshot: Snapshot, nodes: Sequence[Watched]) -> Section:
    items = []
    for watched in _believed(nodes, "pods"):
        condition = watched.node.conditions["pods"]
        since, command = seconds(condition.last_transition_time), look_closer(snapshot, watched, "pods")
        if condition.status == "False":
            named = [each for each in _POD.findall(condition.message) if each[2] in _MEANINGS]
            items += [
                Item(Level.FINDING, kind, _MEANINGS[kind], watched.name, namespace, name, since=since, next=command)
                for namespace, name, kind in named
            ]
            items += _unnamed(snapshot, watched, "pods", len(named), command)
        elif condition.status != "True":
            items.append(Item(Level.UNSEEN, "cannot_judge", condition.message, watched.name, since=since, next=command))
    return _section(nodes, "pods", items, "consistent")


def dns_section(snapshot: Snapshot, nodes: Sequence[Watched], controller: Controller) -> Section:
    items = []
    if snapshot.dns_verdict == "False":
        level = Level.UNCONFIRMED if controller.doubtful else Level.FINDING
        command = snapshot.request.kubectl("-n", "kube-system", "get", "pods", "-l", "k8s-app=kube-dns", "-o", "wide")
        items.append(Item(level, "cluster_dns_down", "the cluster's verdict is False", next=command))
    askers: dict[str, list[Watched]] = {}
    for watched in _believed(nodes, "dns"):
        condition = watched.node.conditions["dns"]
        if condition.status != "True":
            level, kind = (
                (Level.FINDING, "dns_failing") if condition.status == "False" else (Level.UNSEEN, "cannot_judge")
            )
            since, command = seconds(condition.last_transition_time), look_closer(snapshot, watched, "dns")
            items.append(Item(level, kind, condition.message, watched.name, since=since, next=command))
        elif failing := _FAILING_REPLICAS.search(condition.message):
            for replica in failing[1].split(", "):
                askers.setdefault(replica, []).append(watched)
    for replica, asking in askers.items():
        detail = f"it is Ready, but does not answer {first_few([each.name for each in asking], 3)}"
        items.append(
            Item(
                Level.FINDING, "dns_replica_failing", detail, name=replica, next=look_closer(snapshot, asking[0], "dns")
            )
        )
    verdict = f"; the cluster's verdict {'was' if controller.doubtful else 'is'} {snapshot.dns_verdict}"
    return _section(nodes, "dns", items, "resolving", verdict * bool(snapshot.dns_verdict))


def daemon_sets_section(snapshot: Snapshot, nodes: Sequence[Watched], controller: Controller) -> Section:
    """Of every Ready node: the controller needs no agent there."""
    items = []
    reported = [each for each in nodes if each.node.record.in_service and "daemonsets" in each.node.conditions]
    lacking = [each for each in reported if each.node.conditions["daemonsets"].status == "False"]
    ours = {str(each.daemon_set.key) for each in snapshot.agent_sets or ()}
    level = Level.UNCONFIRMED if controller.section.items else Level.FINDING
    for watched in lacking:
        condition = watched.node.conditions["daemonsets"]
        gaps = _GAP.findall(condition.message)
        agent_down = any(item.kind == "agent_down" for item in watched.items)
        for namespace, name, not_ready, why in gaps:
            if not (agent_down and f"{namespace}/{name}" in ours):
                detail = f"its pod is not {'ready' if not_ready else 'there'}: {why}"
                command = snapshot.request.kubectl("-n", namespace, "describe", "daemonset", name)
                since = seconds(condition.last_transition_time)
                items.append(
                    Item(level, "daemonset_gap", detail, watched.name, namespace, name, since=since, next=command)
                )
        items += _unnamed(
            snapshot, watched, "daemonsets", len(gaps), snapshot.request.kubectl("describe", "node", watched.name)
        )
    if not reported:
        return Section("daemonsets", "no controller reports on them", off=True, blind=snapshot.nodes is None)
    summary = f"complete on {len(reported) - len(lacking)} of {counted(len(reported), 'node')}"
    return Section(
        "daemonsets",
        summary + ", when a controller last led" * bool(controller.section.items),
        items,
        blind=controller.doubtful,
    )


def look_closer(snapshot: Snapshot, watched: Watched, check: str) -> str:
    if pod := watched.pods.get(check):
        return snapshot.request.kubectl("-n", pod.namespace, "exec", pod.name, "--", "nodevitals", "check")
    return shlex.join(["ssh", watched.name, "sudo", "nodevitals", "check"])


def _believed(nodes: Sequence[Watched], check: str) -> Iterator[Watched]:
    return (each for each in nodes if check in each.fresh)


def _unnamed(snapshot: Snapshot, watched: Watched, check: str, named: int, command: str) -> list[Item]:
    """A False condition names only the first few, and a later release may word it otherwise."""
    message = watched.node.conditions[check].message
    more = _MORE.search(message)
    if named and not more:
        return []
    # They may or may not be in the namespace that was asked about.
    level = Level.UNSEEN if snapshot.request.namespace else Level.FINDING
    detail = f"{more[1]} more than the Node's condition has room to name" if named and more else message
    return [Item(level, "unnamed", detail, watched.name, next=command)]


def _section(nodes: Sequence[Watched], check: str, items: Sequence[Item], good: str, remark: str = "") -> Section:
    states = Counter(
        "blind" if check in each.blind else each.node.conditions[check].status
        for each in nodes
        if check in each.fresh | each.blind
    )
    if not states:
        return Section(check, "no agent reports on it" + remark, items, off=True)
    summary = f"{good} on {states['True']} of {counted(states.total(), 'node')}{remark}"
    return Section(check, summary, items, blind=bool(states["blind"]))
