"""The real `nodevitals` commands, as processes in the lab."""

import functools
import itertools
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from tests.lab.cluster import HUB, node_address
from tests.scrape import Scrape
from tests.waiting import wait_for

COMMAND = Path(sys.executable).with_name("nodevitals")
# Its own group lets a firewall rule tell the agent's packets from the kubelet's.
GROUP = 9847
QUICK = {
    "pods_period": "1s",
    "pods_grace": "5s",
    "dns_period": "500ms",
    "dns_timeout": "500ms",
    "dns_failure_threshold": "3s",
    "dns_success_threshold": "2s",
    "dns_lease_period": "2s",
}
_ports = itertools.count(9850)


class Running:
    def __init__(self, lab, subcommand, *, host, enter, settings):
        """`enter` turns a command into one that runs in the right place, where `host` is an address."""
        self.lab = lab
        port = next(_ports)
        self.url = f"http://{host}:{port}"
        self.log_file = lab.state / f"{subcommand}-{port}.log"
        self.killed = False
        given = {"listen": f":{port}", "log_format": "json", "namespace": "nodevitals", **settings}
        command = enter(COMMAND, subcommand, *(f"--{key.replace('_', '-')}={value}" for key, value in given.items()))
        with self.log_file.open("w") as log:
            # A session of its own, so that Ctrl-C reaches only whoever is to stop it.
            self._starter = subprocess.Popen(
                command, env=lab.environment, stdout=log, stderr=log, start_new_session=True
            )

    def wait_until_serving(self):
        wait_for(lambda: self.get("/healthz")[0] == 200, f"it to start (see {self.log_file})")
        return self

    def wait_until_ready(self):
        wait_for(lambda: self.get("/readyz")[0] == 200, f"it to be ready (see {self.log_file})")
        return self

    @property
    def pid(self):
        """Entering a node's PID namespace takes a fork, so the agent may be the child of what we started."""
        pid = self._starter.pid
        children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True).stdout.split()
        return int(children[0]) if children else pid

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        if self._starter.poll() is None:
            self.killed = how == signal.SIGKILL
            os.kill(self.pid, how)
        return self._starter.wait(timeout=20)

    def get(self, path):
        return self.lab.http(self.url + path)

    def scrape(self):
        return Scrape.parse(self.get("/metrics")[1])

    def metric(self, name, /, **labels):
        return self.scrape().value(f"nodevitals_{name}", **labels)

    def wait_for_more(self, count, name, /, **labels):
        """Let a counter rise by `count`. This is how tests give something the chance to go wrong."""
        goal = (self.metric(name, **labels) or 0) + count
        wait_for(lambda: (self.metric(name, **labels) or 0) >= goal, f"{count} more of {name}", timeout=120)

    def logs(self, message=None):
        """Each line must be JSON, so a stray traceback fails here."""
        records = [json.loads(line) for line in self.log_file.read_text().split("\n")[:-1]]
        return [record for record in records if message in (None, record["msg"])]


class Agent(Running):
    def __init__(self, lab, node, *, within=None, **settings):
        """`within` is a pod whose network the agent joins, in place of the node's."""
        on_node = functools.partial(lab.command, node, "setpriv", f"--regid={GROUP}", "--clear-groups")
        super().__init__(
            lab,
            "agent",
            host=within.ip if within else node_address(node),
            enter=within.network_command if within else on_node,
            settings={"node_name": node, "kubeconfig": lab.kubeconfig("agent"), **settings},
        )

    def findings(self):
        samples = self.scrape().samples("nodevitals_pod_inconsistency_info")
        return {(sample.labels["kind"], sample.labels["pod"] or sample.labels["uid"]) for sample in samples}


class Controller(Running):
    def __init__(self, lab, **settings):
        settings = {"kubeconfig": lab.kubeconfig("controller"), **settings}
        super().__init__(lab, "controller", host=HUB, enter=functools.partial(lab.command, None), settings=settings)

    @property
    def leads(self):
        return self.metric("leader") == 1

    def gaps(self):
        samples = self.scrape().samples("nodevitals_daemonset_uncovered")
        return {(sample.labels["daemonset"], sample.labels["node"], sample.labels["reason"]) for sample in samples}
