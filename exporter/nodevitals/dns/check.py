"""The DNS check's loop."""

import math
import random
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from prometheus_client import Metric

from nodevitals.dns.lookups import ATTEMPTS, Lookups
from nodevitals.dns.metrics import DnsMetrics
from nodevitals.dns.targets import EndpointSlice, Resolver, Service, cluster_resolver, sample_replicas
from nodevitals.dns.verdict import CONDITION, Round, Untested, Verdict
from nodevitals.kube.api import Api
from nodevitals.kube.conditions import ConditionWriter
from nodevitals.kube.events import EventRecorder, Subject
from nodevitals.kube.node_lease import NodeLease
from nodevitals.kube.own_node import OwnNode
from nodevitals.kube.readers import whole
from nodevitals.kube.resources import ENDPOINT_SLICES, SERVICES
from nodevitals.kube.watch import Watch, named
from nodevitals.logs import Trouble
from nodevitals.loops import Loop
from nodevitals.pacing import TokenBucket
from nodevitals.parts import Check
from nodevitals.settings.agent import AgentSettings
from nodevitals.settings.values import Address

_SYSTEM_RESOLV_CONF = Path("/etc/resolv.conf")
_WARNING_INTERVAL = 300.0
_STARTUP_POLL = 0.1


def configured_resolver(settings: AgentSettings) -> Resolver:
    """From the flags, else from resolv.conf. What is still missing has to come from the cluster."""
    file = settings.resolv_conf or _SYSTEM_RESOLV_CONF
    from_file = cluster_resolver(file.read_text("utf-8-sig", "replace") if file.exists() else "")
    return Resolver(settings.dns_server or from_file.servers, settings.cluster_domain or from_file.domain)


class DnsCheck(Check):
    name = "dns"

    def __init__(
        self,
        settings: AgentSettings,
        *,
        api: Api,
        node: OwnNode,
        conditions: ConditionWriter,
        events: EventRecorder,
        agent: Subject,
        namespace: str,
    ) -> None:
        """`agent` is where Events about ourselves go, and `namespace` where the Lease does."""
        self._settings = settings
        self._node = node
        self._conditions = conditions
        self._events = events
        self._agent = agent
        self._resolver = configured_resolver(settings)
        self._metrics = DnsMetrics()
        self._lookups = Lookups(self._metrics, names=settings.dns_names, timeout=settings.dns_timeout)
        self._verdict: Verdict | None = None
        self._latest: Round | Untested | None = None
        self._published_at = -math.inf
        self._untested = Trouble("checking DNS")
        self._warnings = {verb: TokenBucket(per_second=1 / _WARNING_INTERVAL, burst=1) for verb in ("Load", "Store")}
        dns_namespace, dns_name = settings.dns_service
        self._api_service = Watch(api, SERVICES.within("default"), whole(Service), named("kubernetes"))
        self._slices = Watch(
            api,
            ENDPOINT_SLICES.within(dns_namespace),
            whole(EndpointSlice),
            {"labelSelector": f"kubernetes.io/service-name={dns_name}"},
        )
        self._dns_service = Watch(api, SERVICES.within(dns_namespace), whole(Service), named(dns_name))
        self._watches: list[Watch[Any]] = [self._api_service, self._slices]
        if not self._resolver.servers:
            self._watches.append(self._dns_service)
        lease = NodeLease(
            api, node, check=self.name, namespace=namespace, period=settings.dns_lease_period, vouch=self._vouch
        )
        self.loops = [Loop("dns", self.step, limit=120 + 30 * settings.dns_timeout), lease.loop]
        self.loops += [watch.loop for watch in self._watches]
        conditions.on_failure(lambda error: self._warn("Store", error))

    @property
    def up(self) -> bool:
        return isinstance(self._latest, Round)

    def awaited(self) -> str:
        return self._api_service.awaited() or ("" if self._latest else "the first round of DNS lookups")

    async def step(self) -> float:
        if not self._latest and not all(watch.tried for watch in [self._node.watch, *self._watches]):
            return _STARTUP_POLL
        started = time.monotonic()
        self._latest = await self._round()
        if isinstance(self._latest, Untested):
            self._untested.report(self._latest.cause)
            self._metrics.replicas = {}
        else:
            self._untested.clear()
        self._publish(self._latest, started)
        # Agents that start together drift apart, and do not query in step.
        return started + self._settings.dns_period * random.uniform(0.95, 1.05) - time.monotonic()

    async def _round(self) -> Round | Untested:
        # A Service's address never changes, so these two stay good while the API is away.
        api_service, dns_service = self._api_service.only, self._dns_service.only
        if not api_service or not api_service.address:
            return Untested(self._api_service.error or "the Service default/kubernetes has no address to expect")
        resolver = self._resolver
        if not resolver.servers:
            if not dns_service or not dns_service.address:
                missing = self._dns_service.error or f"there is no Service {'/'.join(self._settings.dns_service)}"
                return Untested(f"no resolver is known: {missing}; see --dns-server and --dns-service")
            resolver = resolver._replace(servers=(Address(dns_service.address, 53),))
        # Endpoints do change, and an old address may be some other pod's by now.
        slices = self._slices.objects.values() if self._slices.current else ()
        replicas = sample_replicas(slices, node_name=self._node.name, ipv6=":" in api_service.address)
        return await self._lookups.round(resolver, replicas, api_service.address)

    def _publish(self, latest: Round | Untested, now: float) -> None:
        if self._node.error:
            self._warn("Load", self._node.error)
        if not self._verdict:
            if not self._node.object:
                return  # without the stored condition, a first result would bypass the thresholds
            self._verdict = Verdict(
                self._node.condition(CONDITION),
                failure_threshold=self._settings.dns_failure_threshold,
                success_threshold=self._settings.dns_success_threshold,
            )
        endpoints_known = self._slices.current and bool(self._slices.objects)
        condition = self._verdict.observe(latest, now, endpoints_known=endpoints_known)
        self._metrics.ready = {"True": True, "False": False}.get(condition.status)
        self._conditions.set(condition)
        if self._verdict.confirmed:
            self._published_at = now

    def _vouch(self) -> bool:
        """A fresh Lease tells readers that the stored condition is what a working agent believes."""
        two_slow_rounds = 2 * (self._settings.dns_period + 2 * ATTEMPTS * self._settings.dns_timeout)
        return time.monotonic() - self._published_at < two_slow_rounds and self._conditions.is_stored(CONDITION)

    def _warn(self, verb: str, error: str) -> None:
        if not self._warnings[verb].take(time.monotonic()):
            self._events.record(self._agent, f"{verb}CorednsConditionFailed", error, warning=True)

    def collect(self) -> Iterator[Metric]:
        return self._metrics.collect()
