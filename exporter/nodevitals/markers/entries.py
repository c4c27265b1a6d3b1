"""What a node's NodePodProbe should list."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from nodevitals.markers.marker import SEPARATOR, Marker, MarkerProbe
from nodevitals.markers.records import Candidate, Entries


def merged(
    stored: Entries, selected: Iterable[tuple[Candidate, Sequence[Marker]]], *, unseen: Collection[str]
) -> Entries:
    """Users' probes stay as they are, and so do ours in the namespaces whose pods are `unseen` just now."""
    wanted = {pod.uid: _entry(pod, markers) for pod, markers in selected if pod.namespace not in unseen}
    entries = []
    for entry in stored:
        probes = entry.get("probes", [])
        users = [probe for probe in probes if SEPARATOR not in probe["name"]]
        if ours := wanted.pop(entry["uid"], None):
            entries.append(entry | ours | {"probes": [*users, *ours["probes"]]})
        elif entry["namespace"] in unseen or users == probes:
            entries.append(entry)
        elif users:
            entries.append(entry | {"probes": users})
    return [*entries, *(wanted[uid] for uid in sorted(wanted))]


def _entry(pod: Candidate, markers: Sequence[Marker]) -> dict[str, Any]:
    probes = [
        {"name": marker.full_name(probe), "containerName": probe.container_name, "probe": _resolved(probe, pod)}
        for marker in markers
        for probe in marker.probes
    ]
    return {"name": pod.name, "namespace": pod.namespace, "uid": pod.uid, "IP": pod.ip, "probes": probes}


def _resolved(probe: MarkerProbe, pod: Candidate) -> dict[str, Any]:
    """A name that the container lacks is left for the agent, which says so in the probe's status."""
    core = dict(probe.probe)
    for kind in core.keys() & {"httpGet", "tcpSocket"}:
        port = core[kind]["port"]
        core[kind] = core[kind] | {"port": pod.named_ports.get((probe.container_name, port), port)}
    return core
