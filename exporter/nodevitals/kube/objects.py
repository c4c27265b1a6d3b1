"""The fields of API objects that we read. msgspec skips the rest without building it."""

from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct, field

NODE_CONDITIONS = {"pods": "PodCacheConsistent", "dns": "ServiceDomainNameResolutionReady"}
"""The condition type that each of the agent's checks writes."""

DAEMON_SET_CONDITION = "DaemonSetPodsReady"
COMPONENT_LABEL = "app.kubernetes.io/component"


OURS = {"labelSelector": "app.kubernetes.io/name=nodevitals"}
"""Selects the objects that nodevitals and its role make."""


def own_labels(component: str) -> dict[str, str]:
    return {"app.kubernetes.io/name": "nodevitals", COMPONENT_LABEL: component}


class Record(Struct, frozen=True, gc=False, rename="camel"):
    pass


class Annotations(Record, frozen=True):
    config_source: str = field(default="", name="kubernetes.io/config.source")
    config_mirror: str = field(default="", name="kubernetes.io/config.mirror")


class Metadata(Record, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    deletion_timestamp: datetime | None = None
    annotations: Annotations = Annotations()


class Object(Record, frozen=True):
    metadata: Metadata = Metadata()


class Write(Record, frozen=True):
    """An entry of managedFields. Its time is the API server's, and no node's."""

    manager: str = ""
    subresource: str = ""
    time: datetime | None = None


def latest(writes: Iterable[Write]) -> float | None:
    return max((each.time.timestamp() for each in writes if each.time), default=None)


class OwnerReference(Record, frozen=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False


class LabelledMetadata(Metadata, frozen=True):
    labels: dict[str, str] = field(default_factory=dict)
    owner_references: tuple[OwnerReference, ...] = ()

    @property
    def controller(self) -> OwnerReference | None:
        return next((owner for owner in self.owner_references if owner.controller), None)


class LeaseSpec(Record, frozen=True):
    holder_identity: str = ""
    lease_duration_seconds: int = 0
    lease_transitions: int = 0
    renew_time: str | None = None


class Lease(Object, frozen=True):
    spec: LeaseSpec = LeaseSpec()


class ContainerPort(Record, frozen=True):
    container_port: int
    name: str = ""


class Resources(Record, frozen=True):
    requests: dict[str, str] = field(default_factory=dict)
    limits: dict[str, str] = field(default_factory=dict)


class Container(Record, frozen=True):
    name: str
    ports: tuple[ContainerPort, ...] = ()
    resources: Resources = Resources()


class PodSpec(Record, frozen=True):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()


class Running(Record, frozen=True):
    started_at: datetime | None = None


class ContainerState(Record, frozen=True):
    running: Running | None = None


class ContainerStatus(Record, frozen=True):
    name: str
    container_id: str = field(default="", name="containerID")
    state: ContainerState = ContainerState()

    @property
    def id(self) -> str:
        """As the runtime knows it, without the `containerd://`."""
        return self.container_id.rpartition("://")[2]


class PodIP(Record, frozen=True):
    ip: str = ""


class PodStatus(Record, frozen=True):
    phase: str = ""
    pod_ips: tuple[PodIP, ...] = field(default=(), name="podIPs")
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()


class Pod(Object, frozen=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def node_uid(self) -> str:
        """Its uid on the node. A static pod has its config hash there, and another uid in the API."""
        return self.metadata.annotations.config_mirror or self.metadata.uid

    @property
    def static(self) -> bool:
        annotations = self.metadata.annotations
        return bool(annotations.config_mirror) or annotations.config_source in ("file", "http")

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def addresses(self) -> list[str]:
        return [address.ip for address in self.status.pod_ips if address.ip]

    def container(self, name: str) -> Container | None:
        containers = (*self.spec.containers, *self.spec.init_containers)
        return next((container for container in containers if container.name == name), None)

    def container_status(self, name: str) -> ContainerStatus | None:
        statuses = (*self.status.container_statuses, *self.status.init_container_statuses)
        return next((status for status in statuses if status.name == name), None)


class Condition(Record, frozen=True):
    type: str
    status: str
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


class NodeAddress(Record, frozen=True):
    type: str
    address: str


class DaemonEndpoint(Record, frozen=True):
    port: int = field(default=0, name="Port")


class DaemonEndpoints(Record, frozen=True):
    kubelet_endpoint: DaemonEndpoint = DaemonEndpoint()


class NodeStatus(Record, frozen=True):
    addresses: tuple[NodeAddress, ...] = ()
    conditions: tuple[Condition, ...] = ()
    daemon_endpoints: DaemonEndpoints = DaemonEndpoints()


class Node(Object, frozen=True):
    status: NodeStatus = NodeStatus()
