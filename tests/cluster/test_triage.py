"""`status` and `check` on a deployed cluster: healthy, and then with every fault at once."""

import json
import re
import shlex
import signal
import subprocess

import yaml

from tests.lab import faults, installation
from tests.lab.cluster import ROOT
from tests.lab.processes import COMMAND, QUICK, Running
from tests.lab.workload import daemon_set, set_probes
from tests.waiting import wait_for, wait_until_equal

# The lab's script sets the PATH, where kubectl looks for plug-ins.
WITH_PLUG_IN = ("sh", "-c", 'PATH=$0:$PATH exec kubectl "$@"', COMMAND.parent)


def run(lab, node, *command):
    """The report, whose verdict the exit status must match."""
    done = subprocess.run(
        lab.command(node, *command, "-o", "json"), env=lab.environment, capture_output=True, text=True
    )
    assert re.fullmatch(r"(command terminated with exit code \d\n)?", done.stderr)
    report = json.loads(done.stdout)
    assert done.returncode == ["healthy", "findings", "unknown"].index(report["verdict"])
    return report


def found(report, level="findings"):
    return {(each["kind"], each["node"], each["name"]) for each in report[level]}


def item(report, kind):
    return next(each for each in report["findings"] if each["kind"] == kind)


def documented_viewer(lab, account):
    """A kubeconfig with the permissions that the manual lists."""
    role = yaml.safe_load(re.search("```yaml(.*?)```", (ROOT / "docs/troubleshooting.md").read_text(), re.S)[1])
    lab.account_without("agent", [], account)
    lab.api("PATCH", f"/apis/rbac.authorization.k8s.io/v1/clusterroles/{account}", {"rules": role["rules"]})
    return lab.kubeconfig_for(account, lab.token(account))


def verbs_of(lab, account):
    lines = (lab.state / "audit.log").read_text().split("\n")[:-1]
    return {
        json.loads(line)["verb"] for line in lines if f'"username":"system:serviceaccount:nodevitals:{account}"' in line
    }


def test_each_fault_is_traced_to_its_pod_and_cause(lab, deploy, new_pod, unique):
    web, ghost = new_pod(wait=False), new_pod(wait=False)
    deploy(nodevitals_cluster_agent_settings=QUICK, nodevitals_cluster_controller_settings={"daemonset_grace": "3s"})
    ghost.wait_until_running()
    probes = {
        "page": {"httpGet": {"port": "web", "path": "/health"}},
        "file": {"exec": {"command": ["ls", "/tmp/www"]}},
    }
    set_probes(
        lab,
        "n1",
        web.wait_until_running().entry(**{name: each | {"timeoutSeconds": 10} for name, each in probes.items()}),
    )
    viewer = documented_viewer(lab, unique("viewer"))
    # It has the agent's rights to write, so only the command itself keeps it from using them.
    checker = lab.account_without("agent", [], unique("checker"))
    as_checker = lab.kubeconfig_for(checker, lab.token(checker))
    [agent], [killed], [frozen] = (
        installation.pods(lab, *each) for each in (("agent", "n1"), ("agent", "n2"), ("dns-agent", "n2"))
    )

    def status(kubeconfig=viewer):
        return run(lab, None, *WITH_PLUG_IN, "vitals", "--kubeconfig", kubeconfig)

    def states(report):
        return {each["check"]: each["state"] for each in report["checks"]}

    wait_until_equal(lambda: set(states(status()).values()), {"healthy"})
    in_pod = run(lab, None, "kubectl", "-n", "nodevitals", "exec", agent.name, "--", "nodevitals", "check")
    assert states(in_pod) == {"sources": "healthy", "pods": "healthy", "probes": "healthy", "dns": "off"}
    assert "--context\t" in lab.run(None, *WITH_PLUG_IN, "__complete", "vitals", "--con")
    refused = status(as_checker)
    assert (refused["verdict"], {name for _, _, name in found(refused, "unseen")}) == (
        "unknown",
        {"daemonsets", "leases", "configmaps"},
    )

    large = unique("large")
    lab.apply(
        daemon_set(
            large, container={"resources": {"requests": {"cpu": "1000"}}}, nodeSelector={"kubernetes.io/hostname": "n2"}
        )
    )
    web.shell("rm /tmp/www/health")
    Running(killed).end(signal.SIGKILL)
    with (
        faults.unkillable(ghost),
        faults.leaked_cgroup(lab, "n1") as leak,
        faults.dns_dropped(lab, "n1", "ip daddr 10.79.0.10"),
        faults.hung(Running(frozen).pid),
    ):
        ghost.delete(force=True)
        on_n1 = {("probe_failed", "n1", web.name), ("ghost_in_runtime", "n1", ghost.name), ("dns_failing", "n1", "")}

        def all_seen():
            report = status()
            assert found(report) == on_n1 | {("daemonset_gap", "n2", large), ("agent_silent", "n2", frozen.name)}
            assert found(report, "unconfirmed") == {("agent_restarted", "n2", killed.name)}
            return report

        cluster = wait_for(all_seen, timeout=120)
        assert "statuscode: 404" in item(cluster, "probe_failed")["detail"]
        assert "Insufficient cpu" in item(cluster, "daemonset_gap")["detail"]
        assert "exit code 137" in cluster["unconfirmed"][0]["detail"]

        # The command that it offers is run as it stands, but for the viewer's kubeconfig.
        kubectl, _, *closer = shlex.split(item(cluster, "dns_failing")["next"])
        outage = item(run(lab, None, kubectl, *closer), "dns_failing")
        assert "the fault is on this node's path to its resolver" in outage["detail"]
        assert "firewall rule" in outage["cause"]

        quickly = ["--wait=2s", "--dns-timeout=500ms"]
        node = run(lab, "n1", COMMAND, "check", "--kubeconfig", as_checker, *quickly)
        assert (found(node), node["unseen"]) == (on_n1 | {("leaked_cgroup", "n1", leak)}, [])
        views = item(node, "ghost_in_runtime")["views"]
        assert (views["kubelet"], views["apiserver"], views["cgroups"]) == (
            "does not have it",
            "does not have it",
            "has processes",
        )
        assert "app running" in views["runtime"]

        config = lab.state / "n1/lib/kubelet/config.yaml"
        config.write_text((lab.state / "n1/kubelet.yaml").read_text())
        try:
            alone = run(lab, "n1", "env", "KUBECONFIG=/nonexistent", COMMAND, "check", *quickly)
        finally:
            config.unlink()
        assert found(alone) == {("dns_failing", "n1", "")}
        assert {name for _, _, name in found(alone, "unseen")} == {"apiserver", "kubelet"}

    assert verbs_of(lab, checker) == {"get", "list"}
