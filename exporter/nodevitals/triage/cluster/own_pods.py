"""What the state of an agent's pod says, which is known long before its heartbeat is missed."""

from collections.abc import Sequence
from enum import Enum, auto

from nodevitals.triage.cluster.records import AgentSet, Pod
from nodevitals.triage.cluster.snapshot import Snapshot
from nodevitals.triage.report import Item, Level

SETTLING = 120.0
"""How long a pod may take to come or go."""
_RECENT_EXIT = 600.0


class PodVerdict(Enum):
    READY = auto()
    IN_TRANSIT = auto()
    DOWN = auto()


def in_transit(pod: Pod, now: float) -> bool:
    """One that has crashed is not merely starting."""
    return now - pod.changed_at < SETTLING and not (pod.last_exit and pod.exited_at > pod.changed_at)


def trouble(pod: Pod) -> str:
    return pod.trouble + f" (it last ended with {pod.last_exit})" * bool(pod.last_exit)


def next_command(snapshot: Snapshot, pod: Pod) -> str:
    """A pod that has never run has no log."""
    verb = ["logs", pod.name, "--previous", "--tail", "50"] if pod.last_exit else ["describe", "pod", pod.name]
    return snapshot.request.kubectl("-n", pod.namespace, *verb)


def judge_pods(snapshot: Snapshot, agents: AgentSet, pods: Sequence[Pod], node: str) -> tuple[PodVerdict, Item | None]:
    """`pods` are those that one DaemonSet has on one node."""
    if not pods:
        owner = agents.daemon_set.key
        command = snapshot.request.kubectl("-n", owner.namespace, "describe", "daemonset", owner.name)
        # In a rollout some node is always between two pods. If the new one never comes, its silence shows.
        verdict = PodVerdict.IN_TRANSIT if agents.rolling else PodVerdict.DOWN
        level, kind = _REPORTED_AS[verdict]
        return verdict, Item(
            level, kind, "the DaemonSet has no pod there", node, owner.namespace, owner.name, next=command
        )
    pod = max(pods, key=lambda pod: (not pod.trouble, pod.changed_at))
    if pod.trouble:
        verdict = PodVerdict.IN_TRANSIT if in_transit(pod, snapshot.now) else PodVerdict.DOWN
        level, kind = _REPORTED_AS[verdict]
        return verdict, Item(level, kind, trouble(pod), node, pod.namespace, pod.name, next=next_command(snapshot, pod))
    if snapshot.now - pod.exited_at < _RECENT_EXIT:
        detail, command = f"it runs again, after it ended with {pod.last_exit}", next_command(snapshot, pod)
        return PodVerdict.READY, Item(
            Level.UNCONFIRMED,
            "agent_restarted",
            detail,
            node,
            pod.namespace,
            pod.name,
            since=pod.exited_at,
            next=command,
        )
    return PodVerdict.READY, None


_REPORTED_AS = {
    PodVerdict.IN_TRANSIT: (Level.UNCONFIRMED, "agent_starting"),
    PodVerdict.DOWN: (Level.FINDING, "agent_down"),
}
