"""From the controller's Node condition back to the DaemonSets that it names."""

import re
from collections.abc import Iterator, Sequence

from nodevitals.sections import counted
from nodevitals.triage.cluster.conditions import unnamed
from nodevitals.triage.cluster.controller import Controller
from nodevitals.triage.cluster.watched import Watched
from nodevitals.triage.report import Item, Level, Section, seconds

# A cause may hold "; " itself, so one ends only where the next sentence starts.
_SENTENCE = re.compile(
    r"([^\s/]+)/(\S+) is not (ready )?on node \S+: (.*?)(?=; \S+/\S+ is not |; and \d+ more$|$)", re.S
)


def daemon_sets_section(nodes: Sequence[Watched], controller: Controller) -> Section:
    """Of every Ready node: the controller needs no agent there."""
    reported = [each for each in nodes if each.node.record.in_service and "daemonsets" in each.node.conditions]
    if not reported:
        return Section("daemonsets", "no controller reports on them", off=True)
    lacking = [each for each in reported if each.node.conditions["daemonsets"].status == "False"]
    items = [item for each in lacking for item in _gaps(each, controller.level)]
    summary = f"complete on {len(reported) - len(lacking)} of {counted(len(reported), 'node')}"
    if controller.gone:
        summary += ", when a controller last led"
    return Section("daemonsets", summary, items, blind=controller.gone or controller.section.blind)


def _gaps(watched: Watched, level: Level) -> Iterator[Item]:
    condition, kubectl = watched.node.conditions["daemonsets"], watched.request.kubectl
    since, gaps = seconds(condition.last_transition_time), _SENTENCE.findall(condition.message)
    already_said = {
        str(agents.daemon_set.key) for check, agents in watched.agent_sets.items() if check in watched.blind
    }
    for namespace, name, not_ready, why in gaps:
        if f"{namespace}/{name}" not in already_said:
            detail = f"its pod is not {'ready' if not_ready else 'running there'}: {why}"
            command = kubectl("-n", namespace, "describe", "daemonset", name)
            yield Item(level, "daemonset_gap", detail, watched.name, namespace, name, since=since, next=command)
    yield from unnamed(watched, "daemonsets", len(gaps), kubectl("describe", "node", watched.name))
