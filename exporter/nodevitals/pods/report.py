"""What the findings mean for the Node condition and the metrics."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client import Metric

from nodevitals.families import gauge
from nodevitals.kube.objects import NODE_CONDITIONS, Condition
from nodevitals.node.view import NodeView, Source
from nodevitals.pods.compare import Discrepancy, Kind
from nodevitals.pods.findings import Findings
from nodevitals.text import first_few

CONDITION = NODE_CONDITIONS["pods"]
MAX_INFO_SERIES = 100
_FAULTS = frozenset(kind for kind in Kind if not kind.is_leak)


def label(finding: Discrepancy) -> str:
    return f"{finding.subject} ({finding.kind})"


def standing(findings: Findings) -> list[Discrepancy]:
    """The open findings that can be judged now, gravest first."""
    judged = (finding for finding in findings.open.values() if finding.kind in findings.judged)
    return sorted(judged, key=lambda finding: (list(Kind).index(finding.kind), finding.subject, finding.uid))


def condition(findings: Findings, view: NodeView) -> Condition | None:
    """None leaves the condition as it is."""
    if faults := [label(finding) for finding in standing(findings) if not finding.kind.is_leak]:
        return Condition(CONDITION, "False", "PodsInconsistent", first_few(faults))
    if not findings.judged >= _FAULTS:
        readings = view.readings
        down = [source for source in (Source.KUBELET, Source.RUNTIME, Source.API) if not readings[source].up]
        if not down:
            return None  # one failed read is not worth two writes
        causes = "; ".join(f"{source}: {readings[source].error}" for source in down)
        return Condition(CONDITION, "Unknown", "SourceUnavailable", causes)
    if findings.undecided() & _FAULTS:
        return None
    return Condition(CONDITION, "True", "PodsConsistent", "the kubelet, the runtime and the API agree")


def metrics(findings: Findings) -> Iterator[Metric]:
    found = standing(findings)
    counts = Counter(finding.kind for finding in found)
    undecided = findings.undecided()
    yield gauge(
        "nodevitals_pod_inconsistencies",
        "Findings past their grace period. A kind is absent while it cannot be judged.",
        ["kind"],
        {(kind,): counts[kind] for kind in Kind if counts[kind] or kind in findings.judged - undecided},
    )
    yield gauge(
        "nodevitals_pod_inconsistency_info",
        f"One for each finding, up to {MAX_INFO_SERIES}.",
        ["kind", "namespace", "pod", "uid"],
        {(each.kind, each.namespace, each.name, each.uid): 1 for each in found[:MAX_INFO_SERIES]},
    )
