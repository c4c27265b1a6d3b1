"""One lab for all cluster tests. Each test starts its own processes, as the service accounts of examples/."""

import itertools
import os

import pytest

from tests.lab.cluster import NODES, OWN_CRD, OWN_CRDS, UPSTREAM_CRD, Lab, missing_prerequisite
from tests.lab.processes import QUICK, Agent, Controller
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
    lab.install_crd(OWN_CRDS)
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
def start(lab, new_pod):
    """After the test, each process must have logged no error, and must exit cleanly."""
    started = []

    def track(process, *, ready):
        started.append(process)
        return process.wait_until_ready() if ready else process.wait_until_serving()

    yield track
    statuses = {process.stop() for process in started if not process.killed}
    for node in NODES:
        for condition_type in ("PodCacheConsistent", "ServiceDomainNameResolutionReady", "DaemonSetPodsReady"):
            if lab.condition(node, condition_type):
                lab.remove_condition(node, condition_type)
    lab.api("DELETE", "/apis/coordination.k8s.io/v1/namespaces/nodevitals/leases")
    lab.api("DELETE", "/api/v1/namespaces/nodevitals/configmaps/nodevitals-dns-verdict")
    for process in started:
        print(process.log_file.read_text())
    assert [record for process in started for record in process.logs() if record["level"] == "error"] == []
    assert statuses <= {0}


@pytest.fixture
def start_agent(lab, start):
    return lambda node="n1", *, ready=True, **settings: start(Agent(lab, node, **(QUICK | settings)), ready=ready)


@pytest.fixture
def start_controller(lab, start):
    return lambda *, ready=True, **settings: start(Controller(lab, **settings), ready=ready)
