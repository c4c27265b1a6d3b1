"""Which nodes should have an agent, whether it is there, and so which of their conditions can be believed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from shlex import join

from nodevitals.daemonsets.placement import place
from nodevitals.kube.objects import NODE_CONDITIONS
from nodevitals.settings.agent import AgentSettings
from nodevitals.triage.cluster.own_pods import PodVerdict, judge_pods
from nodevitals.triage.cluster.records import AgentSet, Lease, Node, Pod
from nodevitals.triage.cluster.snapshot import CLOCK_PRECISION, Snapshot
from nodevitals.triage.report import Item, Level

# Long enough for a new node to pull the image.
JOINING = 300.0
_VIRTUAL = {("type", "virtual-kubelet"), ("type", "kwok"), ("eks.amazonaws.com/compute-type", "fargate")}


class Skipped(StrEnum):
    """Why a node is left out. None of these is a fault that we have to report."""

    NOT_READY = "not_ready"
    NOT_LINUX = "not_linux"
    VIRTUAL = "virtual"
    JOINING = "joining"
    EXCLUDED = "excluded"


@dataclass
class Watched:
    """One node, and its agents."""

    node: Node
    skipped: Skipped | None = None
    items: list[Item] = field(default_factory=list)
    fresh: set[str] = field(default_factory=set)
    """The checks whose conditions are recent."""
    blind: set[str] = field(default_factory=set)
    """The checks that should run here, and may not."""
    pods: dict[str, Pod] = field(default_factory=dict)
    """The agent that runs each check, where it is Ready."""
    covered: set[str] = field(default_factory=set)
    """The checks that a DaemonSet should run here."""

    @property
    def name(self) -> str:
        return self.node.record.name


class Agents:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._leases: dict[str, Lease] = {
            each.holder: each
            for each in sorted(snapshot.leases or (), key=lambda lease: lease.renewed_at)
            if each.component == "dns"
        }
        self._pods: dict[tuple[str, str], list[Pod]] = defaultdict(list)
        for pod in snapshot.pods or ():
            self._pods[pod.owner_uid, pod.node].append(pod)

    def judge(self) -> list[Watched]:
        nodes = [self._judge(node) for node in self._snapshot.nodes or ()]
        # Nothing in the API asks for an agent on a host, but what most nodes have is the best sign.
        on_hosts = {check for each in nodes if not each.skipped for check in each.fresh - each.covered}
        probing = {each.node for each in self._snapshot.probes or () if each.refreshed_at}
        for each in nodes:
            if not (
                each.skipped
                or each.node.written_at.keys() - each.covered
                or (each.name in probing and "probes" not in each.covered)
            ):
                self._judge_absence(each, on_hosts - each.covered)
        return nodes

    def _judge(self, node: Node) -> Watched:
        watched = Watched(node, _out_of_scope(node))
        if watched.skipped:
            return watched
        heartbeats: dict[str, float] = {}
        excused: set[str] = set()
        for agents in self._snapshot.agent_sets or ():
            pods = self._pods.get((agents.daemon_set.key.uid, watched.name), [])
            if not pods and place(agents.daemon_set, node.record).exclusion:
                continue
            watched.covered.update(agents.checks)
            heartbeats |= dict.fromkeys(agents.checks, agents.heartbeat)
            if self._snapshot.pods is not None and set(agents.checks) & set(self._snapshot.request.checks):
                excused |= self._judge_pods(watched, agents, pods)
        silent = {}
        for check in NODE_CONDITIONS:
            heard_at, patience = self._last_sign(node, check, heartbeats.get(check, AgentSettings.heartbeat))
            if heard_at is not None and self._snapshot.now - heard_at <= patience:
                watched.fresh.add(check)
            elif (
                check in self._snapshot.request.checks
                and check not in excused
                and (heard_at is not None or check in watched.covered)
            ):
                if not self._joining(node, [check]):
                    silent[check] = heard_at
                elif not watched.items:
                    excused.add(check)
        watched.items += self._silence(watched, silent)
        if excused and not (watched.fresh or watched.items):
            watched.skipped = Skipped.JOINING
        return watched

    def _judge_pods(self, watched: Watched, agents: AgentSet, pods: list[Pod]) -> set[str]:
        """Returns the checks whose silence needs no further explanation."""
        verdict, item = judge_pods(self._snapshot, agents, pods, watched.name)
        if verdict is PodVerdict.READY:
            watched.pods |= dict.fromkeys(agents.checks, next(pod for pod in pods if not pod.trouble))
        elif self._joining(watched.node, agents.checks):
            return set(agents.checks)
        watched.items += [item] if item else []
        if verdict is PodVerdict.DOWN:
            watched.blind.update(agents.checks)
            return set(agents.checks)
        return set()

    def _last_sign(self, node: Node, check: str, heartbeat: float) -> tuple[float | None, float]:
        """When the check last showed that it is alive, and for how long that is good."""
        if check not in node.written_at:
            return None, 0
        if check == "dns" and (lease := self._leases.get(node.record.name)):
            return lease.renewed_at, lease.duration + CLOCK_PRECISION
        # Two heartbeats, each up to a tenth late, so that one failed write is no alarm.
        return node.written_at[check], 2.2 * (self._snapshot.request.heartbeat or heartbeat) + CLOCK_PRECISION

    def _joining(self, node: Node, checks: Iterable[str]) -> bool:
        """It has just become Ready, and these checks have yet to report since."""
        lease = self._leases.get(node.record.name)
        signs = {**node.written_at, **({"dns": lease.renewed_at} if lease else {})}
        # Either way round, since that time is by the node's clock.
        recent = abs(self._snapshot.now - node.ready_since) < JOINING
        return recent and all(signs.get(check, 0) < node.ready_since for check in checks if check in NODE_CONDITIONS)

    def _silence(self, watched: Watched, heard_at: dict[str, float | None]) -> Iterator[Item]:
        watched.blind.update(heard_at)
        for kind, checks in (
            ("agent_silent", [check for check, at in heard_at.items() if at is not None]),
            ("no_report", [check for check, at in heard_at.items() if at is None]),
        ):
            if not checks:
                continue
            pod = watched.pods.get(checks[0])
            names = " and ".join(checks)
            if pod:
                command = self._snapshot.request.kubectl("-n", pod.namespace, "logs", pod.name, "--tail", "50")
            else:
                command = join(["ssh", watched.name, "sudo journalctl -u 'nodevitals*' -n 50"])
            if kind == "no_report":
                yield Item(Level.UNSEEN, kind, f"nothing has been reported on {names}", watched.name, next=command)
            else:
                said = {check: f"last said {watched.node.conditions[check].status}" for check in checks}
                since = max(heard_at[check] or 0 for check in checks)
                yield Item(
                    Level.FINDING,
                    kind,
                    f"reports on {names} have stopped",
                    watched.name,
                    since=since,
                    views=said,
                    next=command,
                )

    def _judge_absence(self, watched: Watched, wanted: set[str]) -> None:
        """For a node with no sign of an agent on its host. `wanted` is what such agents report of other nodes."""
        wanted &= set(self._snapshot.request.checks)
        if not wanted:
            if not watched.covered and self._snapshot.agent_sets:
                watched.skipped = Skipped.EXCLUDED
        elif self._joining(watched.node, wanted):
            watched.skipped = None if watched.fresh or watched.items else Skipped.JOINING
        else:
            # Without the DaemonSets, a node that was left out on purpose looks the same.
            level = Level.UNSEEN if self._snapshot.agent_sets is None else Level.FINDING
            detail = f"no agent reports on {' and '.join(sorted(wanted))} here, as on other nodes"
            command = join(["ssh", watched.name, "systemctl status 'nodevitals*'"])
            watched.items.append(Item(level, "no_agent", detail, watched.name, next=command))
            watched.blind |= wanted


def _out_of_scope(node: Node) -> Skipped | None:
    labels = node.record.labels
    if _VIRTUAL & labels.items():
        return Skipped.VIRTUAL
    if labels.get("kubernetes.io/os", "linux") != "linux":
        return Skipped.NOT_LINUX
    return None if node.record.in_service else Skipped.NOT_READY
