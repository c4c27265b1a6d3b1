"""The agent's memory and CPU on a full node, beside blackbox_exporter. Run: python -m benchmarks.agent_cost"""

import contextlib
import os
import signal
import subprocess
import threading
import time
from http.client import HTTPConnection

from benchmarks.usage import cpu_seconds, resident_mib
from tests.lab import installation
from tests.lab.cluster import OWN_CRD, Lab, node_address
from tests.lab.processes import Agent
from tests.lab.workload import Pod, manifest, set_probes
from tests.waiting import wait_for, wait_until_equal

PODS, PROBES_PER_POD, WINDOW, SCRAPE_INTERVAL = 110, 2, 60, 15
SERVER = "echo ok >/tmp/health; exec httpd -f -p 8080 -h /tmp"
PROBE = {"httpGet": {"port": 8080, "path": "/health"}, "timeoutSeconds": 5}
BLACKBOX_PORT = 9115


def observe(agent):
    """CPU seconds and probe runs over one window, in which the agent is scraped as Prometheus would."""
    pid = agent.pid
    cpu, runs = cpu_seconds(pid), agent.metric("probe_runs_total") or 0
    for _ in range(WINDOW // SCRAPE_INTERVAL):
        time.sleep(SCRAPE_INTERVAL)
        scrape = agent.scrape()
    return cpu_seconds(pid) - cpu, (scrape.value("nodevitals_probe_runs_total") or 0) - runs


def measure_agent(lab, pods):
    """Returns its CPU seconds for each probe."""
    with contextlib.ExitStack() as cleanup:
        agent, dns_only = Agent(lab, "n1"), Agent(lab, "n2", checks="dns")
        for each in (agent, dns_only):
            cleanup.callback(each.stop)
            each.wait_until_ready()
        cpu, _ = observe(agent)
        print(f"agent, {PODS} pods, no probes: {cpu / WINDOW:.2%} of a core, {resident_mib(agent.pid):.1f} MiB")

        set_probes(lab, "n1", *(pod.entry(**{f"p{n}": PROBE for n in range(PROBES_PER_POD)}) for pod in pods))
        wait_until_equal(lambda: agent.metric("probe_success"), PODS * PROBES_PER_POD)
        wait_until_equal(
            lambda: agent.metric("api_requests_total", resource="events"), PODS * PROBES_PER_POD, interval=2
        )
        cpu, runs = observe(agent)
        print(
            f"agent, {runs / WINDOW:.0f} probes/s: {cpu / runs * 1e6:.0f} µs a probe, {resident_mib(agent.pid):.1f} MiB"
        )
        print(f"DNS-only agent: {resident_mib(dns_only.pid):.1f} MiB")
        set_probes(lab, "n1")
        wait_until_equal(lambda: agent.metric("probe_success"), None)
        return cpu / runs


def scrape_blackbox(lab, pods, start, successes):
    """As Prometheus does: each target once a second at its own offset, on a connection that is kept open."""
    with lab.network(), contextlib.closing(HTTPConnection(node_address("n1"), BLACKBOX_PORT, timeout=10)) as connection:
        for turn in range(WINDOW * len(pods)):
            time.sleep(max(start + turn / len(pods) - time.monotonic(), 0))
            connection.request("GET", f"/probe?module=http&target=http://{pods[turn % len(pods)].ip}:8080/health")
            successes.append(b"\nprobe_success 1" in connection.getresponse().read())


def measure_blackbox(lab, pods):
    config = lab.state / "blackbox.yaml"
    config.write_text("modules: {http: {prober: http, timeout: 5s}}")
    command = lab.command("n1", "prometheus-blackbox-exporter", f"--config.file={config}", "--log.level=error")
    with subprocess.Popen(command, env=lab.environment):
        wait_for(lambda: lab.http(f"http://{node_address('n1')}:{BLACKBOX_PORT}/-/healthy"))
        pid = lab.daemon("prometheus-blac", "n1")  # the kernel keeps 15 characters of a name
        try:
            cpu, start, successes, targets = cpu_seconds(pid), time.monotonic(), [], pods * PROBES_PER_POD
            scrapers = [
                threading.Thread(
                    target=scrape_blackbox, args=(lab, targets[n::10], start + n / len(targets), successes)
                )
                for n in range(10)
            ]
            for scraper in scrapers:
                scraper.start()
            for scraper in scrapers:
                scraper.join()
            assert all(successes)
            each, rate = (cpu_seconds(pid) - cpu) / len(successes), len(successes) / (time.monotonic() - start)
            print(f"blackbox_exporter, {rate:.0f} probes/s: {each * 1e6:.0f} µs a probe, {resident_mib(pid):.1f} MiB")
            return each
        finally:
            os.kill(pid, signal.SIGTERM)


def measure(lab):
    installation.pod_templates(lab)
    lab.install_crd(OWN_CRD)
    pods = [Pod.create(lab, manifest(f"bench-{number}", "n1", SERVER)) for number in range(PODS)]
    for pod in pods:
        pod.wait_until_running()
    print(f"CPU ratio: {measure_agent(lab, pods) / measure_blackbox(lab, pods):.2f}")


if __name__ == "__main__":
    bench = Lab("nvbench")
    try:
        bench.up()
        measure(bench)
    finally:
        bench.down()
