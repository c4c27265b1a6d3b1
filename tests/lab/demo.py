"""`make demo`: start the lab, break it three ways, and show the agent finding each."""

import contextlib
import signal
import sys
import time

from tests.lab import faults
from tests.lab.cluster import NODES, OWN_CRDS, Lab
from tests.lab.processes import QUICK, Agent, Controller
from tests.lab.workload import Pod, manifest, ready_endpoints
from tests.waiting import wait_for, wait_until_equal

PODS_CONDITION, DNS_CONDITION = "PodCacheConsistent", "ServiceDomainNameResolutionReady"


def heading(text):
    print(f"\n== {text}", flush=True)


def show(label, text):
    print(f"   {label:<10} {text.strip()}", flush=True)


@contextlib.contextmanager
def timed(label):
    started = time.monotonic()
    yield
    show(label, f"after {time.monotonic() - started:.0f} s")


def show_metric(agent, *fragments):
    for line in agent.get("/metrics")[1].splitlines():
        if not line.startswith("#") and all(fragment in line for fragment in fragments):
            show("metric", line)


def show_condition(lab, node, condition_type):
    condition, ready = lab.condition(node, condition_type), lab.condition(node, "Ready")
    show(f"Node {node}", f"Ready={ready['status']}, {condition_type}={condition['status']}: {condition['message']}")


def show_event(lab, reason, subject):
    show("Event", f"{reason}: {wait_for(lambda: lab.events(reason, subject))[-1]['message']}")


def wait_for_condition(lab, node, condition_type, status):
    wait_until_equal(lambda: lab.condition(node, condition_type).get("status"), status)


def probe_failure(lab, agent, pod):
    heading(f"Fault 1 of 3: the pod {pod.name} loses a file that a marker's probe reads")
    pod.shell("rm /tmp/www/stock")
    with timed("found"):
        wait_for(lambda: pod.name not in ready_endpoints(lab, "shop"))
    show_event(lab, "KruiseProbeFailed", pod.name)
    show_metric(agent, "nodevitals_probe_success", pod.name)
    show("Service", f"shop now has only {', '.join(ready_endpoints(lab, 'shop'))}")
    pod.shell("echo ok >/tmp/www/stock")
    with timed("cleared"):
        wait_for(lambda: pod.name in ready_endpoints(lab, "shop"))


def ghost_pod(lab, agent, pod):
    heading(f"Fault 2 of 3: the pod {pod.name} is force-deleted, and the runtime cannot stop it")
    with faults.unkillable(pod):
        pod.delete(force=True)
        with timed("found"):
            wait_for_condition(lab, pod.node, PODS_CONDITION, "False")
        show_condition(lab, pod.node, PODS_CONDITION)
        show_event(lab, "PodInconsistencyFound", pod.name)
        show_metric(agent, "nodevitals_pod_inconsistency_info")
    with timed("cleared"):
        wait_for_condition(lab, pod.node, PODS_CONDITION, "True")


def dns_outage(lab, agent):
    heading("Fault 3 of 3: a firewall rule on n1 drops queries to the DNS Service")
    with faults.dns_dropped(lab, "n1", "ip daddr 10.79.0.10"):
        with timed("found"):
            wait_for_condition(lab, "n1", DNS_CONDITION, "False")
        for node in NODES:
            show_condition(lab, node, DNS_CONDITION)
        show_metric(agent, "nodevitals_dns_ready")
    with timed("cleared"):
        wait_for_condition(lab, "n1", DNS_CONDITION, "True")


def demonstrate(lab, cleanup):
    heading("Starting a two-node cluster in network namespaces of its own (about a minute)")
    lab.up()
    lab.install_crd(OWN_CRDS)

    heading("Starting the controller, and an agent on each node with its periods cut to a few seconds")
    agents = {node: Agent(lab, node, **QUICK) for node in NODES}
    for process in (*agents.values(), Controller(lab)):
        cleanup.callback(process.stop)
    worker = Pod.create(lab, manifest("worker", "n2")).wait_until_running()
    lab.apply_example("readiness-gate.yaml")
    wait_until_equal(lambda: len(ready_endpoints(lab, "shop")), 2)
    show(
        "marker",
        f"examples/readiness-gate.yaml has let {' and '.join(ready_endpoints(lab, 'shop'))} into their Service",
    )
    shop = Pod(lab, ready_endpoints(lab, "shop")[0])
    for node in NODES:
        for condition_type in (PODS_CONDITION, DNS_CONDITION):
            wait_for_condition(lab, node, condition_type, "True")
            show_condition(lab, node, condition_type)

    probe_failure(lab, agents[shop.node], shop)
    ghost_pod(lab, agents["n2"], worker)
    dns_outage(lab, agents["n1"])


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    lab = Lab("nvdemo")
    try:
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(lab.down)
            try:
                demonstrate(lab, cleanup)
            finally:
                heading("Cleaning up")
    except KeyboardInterrupt:
        sys.exit(130)
    print("Done. All three faults were found, and cleared once healed.")


if __name__ == "__main__":
    main()
