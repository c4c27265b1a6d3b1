"""Results to NodePodProbe status, and back."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from nodevitals.probes.outcome import State
from nodevitals.probes.schema import ProbeState, Status
from nodevitals.probes.spec import Probe, ProbeKey
from nodevitals.probes.tracker import Result
from nodevitals.text import MESSAGE_BYTES, clip, rfc3339

# etcd refuses an object past 1.5 MiB, and then no probe's state could be written.
ALL_MESSAGES_BYTES = 512 * 1024


def render(probes: Collection[Probe], results: Mapping[ProbeKey, Result]) -> list[dict[str, Any]]:
    """`status.podProbeStatuses`, in the spec's order."""
    limit = MESSAGE_BYTES
    while sum(min(len(result.message.encode()), limit) for result in results.values()) > ALL_MESSAGES_BYTES:
        limit //= 2
    pods: dict[str, dict[str, Any]] = {}
    for probe in probes:
        result = results[probe.key]
        state = {"name": probe.key.name, "state": result.state.value, "lastTransitionTime": rfc3339(result.changed_at)}
        if result.probed_at is not None:
            state["lastProbeTime"] = rfc3339(result.probed_at)
        if result.message:
            state["message"] = clip(result.message, limit)
        entry = {"name": probe.pod, "namespace": probe.namespace, "uid": probe.key.uid, "probeStates": []}
        pods.setdefault(probe.key.uid, entry)["probeStates"].append(state)
    return list(pods.values())


def restore(keys: Iterable[ProbeKey], status: Status) -> dict[ProbeKey, Result]:
    """The stored results. A state does not name its container, so probes of one name are matched in order."""
    stored: dict[tuple[str, str], deque[ProbeState]] = defaultdict(deque)
    for pod in status.pod_probe_statuses:
        for state in pod.probe_states:
            stored[pod.uid, state.name].append(state)
    results = {}
    for key in keys:
        if states := stored[key.uid, key.name]:
            state = states.popleft()
            if state.state in list(State) and state.last_transition_time:
                probed_at = state.last_probe_time.timestamp() if state.last_probe_time else None
                results[key] = Result(
                    State(state.state), state.message, state.last_transition_time.timestamp(), probed_at
                )
    return results


def count_states(status: Status) -> int:
    return sum(len(pod.probe_states) for pod in status.pod_probe_statuses)
