"""One lab for all cluster tests. Each test starts its own agents, as the service account of examples/."""

import itertools
import os

import pytest

from tests.lab.agent import QUICK, Agent
from tests.lab.cluster import NODES, OWN_CRD, UPSTREAM_CRD, Lab, missing_prerequisite
from tests.lab.workload import Pod, manifest, remove_workloads

CRDS = {"own-crd": OWN_CRD} | ({"upstream-crd": UPSTREAM_CRD} if UPSTREAM_CRD.exists() else {})
# Events outlive a test, and a kept lab outlives a run.
_suffixes = (f"{os.getpid()}-{number:03}" for number in itertools.count())


@pytest.fixture(scope="session")
def lab(request):
    if reason := missing_prerequisite():
        pytest.skip(reason)
    lab, keep = Lab("nvlab"), request.config.getoption("--keep-lab")
    try:
        if not (keep and lab.state.exists()):
            lab.up()
        yield lab
    finally:
        if not keep:
            lab.down()


@pytest.fixture(scope="module", params=CRDS)
def crd(request, lab):
    lab.remove_crd()
    lab.install_crd(CRDS[request.param])
    yield
    lab.remove_crd()


@pytest.fixture
def own_crd(lab):
    lab.install_crd(OWN_CRD)
    yield
    lab.remove_crd()


@pytest.fixture
def unique():
    return lambda stem: f"{stem}-{next(_suffixes)}"


@pytest.fixture
def new_pod(lab, unique):
    def create(*arguments, node="n1", wait=True, **spec):
        pod = Pod.create(lab, manifest(unique("pod"), node, *arguments, **spec))
        return pod.wait_until_running() if wait else pod

    yield create
    remove_workloads(lab)


@pytest.fixture
def start_agent(lab, new_pod):
    """After the test, each agent must have logged no error, and must exit cleanly."""
    agents = []

    def start(node="n1", *, ready=True, **settings):
        agents.append(Agent(lab, node, **(QUICK | settings)))
        return agents[-1].wait_until_ready() if ready else agents[-1].wait_until_serving()

    yield start
    statuses = [agent.stop() for agent in agents]
    for node in NODES:
        for condition_type in ("PodCacheConsistent", "ServiceDomainNameResolutionReady"):
            if lab.condition(node, condition_type):
                lab.remove_condition(node, condition_type)
    for agent in agents:
        print(agent.log_file.read_text())
    assert [record for agent in agents for record in agent.logs() if record["level"] == "error"] == []
    assert statuses == [0] * len(agents)
