"""The controller on a stand-in for a large cluster. It needs no lab. Run: python -m benchmarks.controller_cost"""

import socket
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

from benchmarks.large_cluster import DAEMON_SETS, PODS_PER_NODE, LargeCluster, pod
from benchmarks.usage import cpu_seconds, resident_mib
from tests.integration.api_stand_in import kubeconfig
from tests.lab.processes import COMMAND
from tests.scrape import Scrape
from tests.waiting import wait_until_equal

EVENTS_A_SECOND, EVENTS = 1000, 5000


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def measure(api, nodes, pid, port):
    def covered():
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics", timeout=30) as reply:
            return Scrape.parse(reply.read().decode()).value("nodevitals_daemonset_nodes", state="covered")

    started = time.monotonic()
    wait_until_equal(covered, nodes * DAEMON_SETS, timeout=600)
    synced, sync_cpu = time.monotonic() - started, cpu_seconds(pid)

    # The dearest kind of event: each takes a daemon pod out of service.
    started = time.monotonic()
    for count in range(EVENTS):
        time.sleep(max(started + count / EVENTS_A_SECOND - time.monotonic(), 0))
        node, owner = divmod(count, DAEMON_SETS)
        api.events["pods"].put(pod(node * PODS_PER_NODE + owner, ready="False"))
    sent = time.monotonic()
    wait_until_equal(covered, nodes * DAEMON_SETS - EVENTS, interval=0.5)
    behind, share = time.monotonic() - sent, (cpu_seconds(pid) - sync_cpu) / (time.monotonic() - started)
    print(
        f"controller, {nodes} nodes, {nodes * PODS_PER_NODE} pods: synced in {synced:.1f} s ({sync_cpu:.1f} s of CPU); "
        f"{EVENTS_A_SECOND} events/s take {share:.0%} of a core, and it ends {behind:.2f} s behind; "
        f"{resident_mib(pid, peak=True):.0f} MiB at most"
    )


def run(nodes):
    with LargeCluster(nodes) as api, tempfile.TemporaryDirectory() as folder:
        port = free_port()
        flags = (
            f"--kubeconfig={kubeconfig(Path(folder, 'kubeconfig'), a=api.url)}",
            f"--listen=127.0.0.1:{port}",
            "--leader-elect=off",
            "--log-level=warning",
        )
        with subprocess.Popen([COMMAND, "controller", *flags]) as controller:
            try:
                measure(api, nodes, controller.pid, port)
            finally:
                controller.terminate()


if __name__ == "__main__":
    for size in (500, 5000):
        run(size)
