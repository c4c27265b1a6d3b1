"""Puts the sections of the cluster's report together."""

from collections.abc import Sequence
from dataclasses import replace

from nodevitals.sections import counted
from nodevitals.text import first_few
from nodevitals.triage.cluster.agents import Agents, Skipped, Watched
from nodevitals.triage.cluster.conditions import daemon_sets_section, dns_section, pods_section
from nodevitals.triage.cluster.controller import judge_controller
from nodevitals.triage.cluster.probes import probes_section
from nodevitals.triage.cluster.snapshot import Snapshot
from nodevitals.triage.report import Item, Level, Report, Section

_SKIPPED_AS = {
    Skipped.NOT_READY: "not Ready",
    Skipped.NOT_LINUX: "not Linux",
    Skipped.VIRTUAL: "virtual",
    Skipped.JOINING: "just joined",
    Skipped.EXCLUDED: "left out by the DaemonSets",
}


def judge(snapshot: Snapshot) -> Report:
    request, nodes, controller = snapshot.request, Agents(snapshot).judge(), judge_controller(snapshot)
    skipped = {reason: [each.name for each in nodes if each.skipped is reason] for reason in Skipped}
    sections = [Section("api", "not all could be read", snapshot.unread)] if snapshot.unread else []
    if any(each is not None for each in (snapshot.nodes, snapshot.leases, snapshot.probes)):
        checks = [
            _in_namespace(pods_section(snapshot, nodes), request.namespace),
            _in_namespace(probes_section(snapshot, nodes), request.namespace),
            dns_section(snapshot, nodes, controller),
            _in_namespace(daemon_sets_section(snapshot, nodes, controller), request.namespace),
        ]
        for section in checks:
            if section.check not in request.checks:
                section = Section(section.check, "not among --checks", off=True)
            elif snapshot.nodes is None and section.off and section.check != "probes":
                section = Section(section.check, "the nodes could not be read", section.items, blind=True)
            sections.append(section)
        sections += [
            _agents_section(snapshot, nodes, skipped, all(each.off for each in sections[-len(checks) :])),
            controller.section,
        ]
    facts = {
        "context": snapshot.context,
        "server": snapshot.server,
        "nodes": None if snapshot.nodes is None else len(nodes),
        "skipped": skipped,
        "dnsVerdict": {"True": True, "False": False}.get(snapshot.dns_verdict),
        "leader": controller.leader,
    }
    return Report(_scope(snapshot), snapshot.now, sections, facts)


def _in_namespace(section: Section, namespace: str | None) -> Section:
    """What is about a whole node stays, since it bears on every namespace."""
    kept = [item for item in section.items if not namespace or item.namespace in ("", namespace)]
    hidden = len(section.items) - len(kept)
    return replace(
        section, items=kept, summary=section.summary + f"; {hidden} in other namespaces not shown" * bool(hidden)
    )


def _agents_section(
    snapshot: Snapshot, nodes: Sequence[Watched], skipped: dict[Skipped, list[str]], nothing_reported: bool
) -> Section:
    if snapshot.nodes is None:
        return Section("agents", "the nodes could not be read", blind=True)
    request = snapshot.request
    items = [item for each in nodes for item in each.items]
    for name in request.nodes:
        watched = next((each for each in nodes if each.name == name), None)
        if not watched or watched.skipped:
            detail = f"it is {_SKIPPED_AS[watched.skipped]}" if watched and watched.skipped else "there is no such node"
            items.append(Item(Level.UNSEEN, "cannot_judge", detail, name, next=request.kubectl("get", "nodes")))
    judged = [each for each in nodes if not each.skipped]
    probing = {each.node for each in snapshot.probes or () if each.refreshed_at}
    reporting = sum(not each.blind and bool(each.fresh or each.pods or each.name in probing) for each in judged)
    if not items and (nothing_reported or not (reporting or request.checks == ("daemonsets",))):
        items.append(_nothing_reported(snapshot, nodes))
    left_out = [f"{first_few(names, 2)} ({_SKIPPED_AS[reason]})" for reason, names in skipped.items() if names]
    summary = f"reporting on {reporting} of {counted(len(judged), 'node')}" + f"; skipped {', '.join(left_out)}" * bool(
        left_out
    )
    return Section("agents", summary, items, blind=snapshot.pods is None or snapshot.agent_sets is None)


def _nothing_reported(snapshot: Snapshot, nodes: Sequence[Watched]) -> Item:
    signs = snapshot.agent_sets or snapshot.leases or snapshot.pods or any(each.node.conditions for each in nodes)
    if signs or snapshot.unread:
        return Item(Level.UNSEEN, "cannot_judge", "no agent reports on what was asked about")
    command = snapshot.request.kubectl("config", "get-contexts")
    return Item(Level.UNSEEN, "not_installed", "this cluster shows no sign of nodevitals", next=command)


def _scope(snapshot: Snapshot) -> str:
    request = snapshot.request
    parts = [f"namespace {request.namespace}"] if request.namespace else []
    if request.nodes:
        parts.append(first_few(request.nodes, 3))
    elif snapshot.nodes is not None:
        parts.append(counted(len(snapshot.nodes), "node"))
    cluster = f"context {snapshot.context}" if snapshot.context else snapshot.server or "no cluster was reached"
    return " in ".join(filter(None, [" on ".join(parts), cluster]))
