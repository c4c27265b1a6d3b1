"""The kubelet's view: GET /pods."""

import asyncio
import ipaddress
import os
import ssl
from collections.abc import Collection, Mapping
from http import HTTPStatus
from pathlib import Path
from typing import Any

import msgspec

from nodevitals import __version__
from nodevitals.http_client import HttpError, Reply, encode_request, fetch
from nodevitals.kube.api import Api
from nodevitals.kube.credentials import authorization
from nodevitals.kube.objects import Node, Pod, Record
from nodevitals.node.view import EmptyListError, SourceError
from nodevitals.text import clip, describe, host_port
from nodevitals.threads import in_thread

TIMEOUT = 3.0
MAX_BYTES = 64 * 1024 * 1024
SELF_SIGNED = Path("/var/lib/kubelet/pki/kubelet.crt")
_X509_V_FLAG_NO_CHECK_TIME = 0x200000
_TLS_ADVICE = "give its CA or its own kubelet.crt with --kubelet-ca, or skip the check with --kubelet-insecure-tls"


class _PodList(Record, frozen=True):
    items: list[Pod] | None


def address_of(node: Node, preferred_type: str) -> str:
    for address_type in (preferred_type, "InternalIP"):
        for address in node.status.addresses:
            if address.type == address_type:
                return address.address
    raise SourceError(f"the Node has no {preferred_type} address: see --kubelet-address-type")


def refuse_doubtful_emptiness(pods: Mapping[str, Pod], api: Mapping[str, Pod] | None) -> None:
    """A kubelet that has just started answers before it has heard of its pods."""
    if not pods and (api is None or not all(pod.finished for pod in api.values())):
        raise EmptyListError("the kubelet lists no pods, and the API does not confirm that the node is empty")


def require_name(certificate: Mapping[str, Any], accepted: Collection[str]) -> None:
    """Any of the node's names will do: a self-signed kubelet certificate has the host's name and no IP."""
    names = [
        str(ipaddress.ip_address(value.strip())) if kind == "IP Address" else value.lower()
        for kind, value in certificate.get("subjectAltName", ())
    ]
    if not any(name in accepted for name in names):
        raise ssl.SSLCertVerificationError(f"it is for {', '.join(names) or 'no name'}, not for this node")


class Kubelet:
    def __init__(
        self, api: Api, *, ca: Path | None, insecure: bool, address_type: str, read_only_port: int | None
    ) -> None:
        self._api = api
        self._ca = ca
        self._insecure = insecure
        self._address_type = address_type
        self._read_only_port = read_only_port

    async def read(self, node: Node) -> dict[str, Pod]:
        address = address_of(node, self._address_type)
        port = self._read_only_port or node.status.daemon_endpoints.kubelet_endpoint.port
        if not port:
            raise SourceError("the Node does not say on which port its kubelet listens")
        kubelet = f"the kubelet at {host_port(address, port)}"
        try:
            async with asyncio.timeout(TIMEOUT):
                reply = await self._get(node, address, port)
                if reply.status == HTTPStatus.UNAUTHORIZED:
                    await in_thread(self._api.reload_credentials)
                    reply = await self._get(node, address, port)
        except ssl.SSLCertVerificationError as error:
            cause = getattr(error, "verify_message", None) or error.args[0]
            raise SourceError(f"cannot verify the certificate of {kubelet} ({cause}): {_TLS_ADVICE}") from None
        except (OSError, HttpError) as error:
            raise SourceError(f"cannot read {kubelet}: {describe(error)}") from None
        if reply.status == HTTPStatus.FORBIDDEN:
            raise SourceError(f"{kubelet} refuses us: grant get on nodes/pods (before Kubernetes 1.33, nodes/proxy)")
        if reply.status != HTTPStatus.OK:
            raise SourceError(f"{kubelet} answers HTTP {reply.status}: {clip(reply.body, 200).strip()}")
        if len(reply.body) >= MAX_BYTES:
            raise SourceError(f"{kubelet} answers with more than {MAX_BYTES >> 20} MiB")
        try:
            return {pod.node_uid: pod for pod in msgspec.json.decode(reply.body, type=_PodList).items or ()}
        except msgspec.DecodeError as error:
            raise SourceError(f"{kubelet} answers with a malformed list: {error}") from None

    async def _get(self, node: Node, address: str, port: int) -> Reply:
        headers = {"Host": host_port(address, port), "User-Agent": f"nodevitals/{__version__}"}
        if self._read_only_port:
            return await fetch(address, port, encode_request("/pods", headers.items()), body_limit=MAX_BYTES)
        tls, token = await in_thread(lambda: (self._tls(), authorization(self._api.configuration)))
        names = {node.metadata.name, *(each.address.lower() for each in node.status.addresses)}
        return await fetch(
            address,
            port,
            encode_request("/pods", (headers | token).items()),
            body_limit=MAX_BYTES,
            tls=tls,
            check_certificate=None if self._insecure else lambda certificate: require_name(certificate, names),
        )

    def _tls(self) -> ssl.SSLContext:
        """Made anew for each read, so that rotated certificates take effect."""
        configuration = self._api.configuration
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False  # require_name does that
        if self._insecure:
            context.verify_mode = ssl.CERT_NONE
        else:
            self._trust(context)
        if configuration.cert_file:
            context.load_cert_chain(configuration.cert_file, configuration.key_file)
        return context

    def _trust(self, context: ssl.SSLContext) -> None:
        # Lets the kubelet's own certificate be the anchor.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        anchors = [self._ca or self._api.configuration.ssl_ca_cert]
        if self._ca in (None, SELF_SIGNED) and os.access(SELF_SIGNED, os.R_OK):
            anchors.append(SELF_SIGNED)
            # The kubelet never renews this one, and goes on serving it after its year is over.
            context.verify_flags |= _X509_V_FLAG_NO_CHECK_TIME
        for anchor in filter(None, anchors):
            try:
                context.load_verify_locations(anchor)
            except OSError as error:
                raise SourceError(f"cannot load the kubelet's CA from {anchor}: {describe(error)}") from None
