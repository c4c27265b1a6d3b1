"""A stand-in API server on loopback for a cluster larger than the lab can hold, with objects of a real one's size."""

import contextlib
import http.server
import json
import queue
from collections import defaultdict
from urllib.parse import parse_qs, urlsplit

from tests.loopback import LoopbackServer

DAEMON_SETS, PODS_PER_NODE = 10, 30
_TIME = "2026-01-01T00:00:00Z"


def _managed_fields(size):
    """Half of a real object, and never read."""
    fields = {f"f:field{number}": {".": {}, "f:name": {}, "f:value": {}} for number in range(size // 48)}
    return [{"manager": "kubelet", "operation": "Update", "time": _TIME, "fieldsV1": fields}]


def _conditions(**statuses):
    return [{"type": key, "status": status, "lastTransitionTime": _TIME} for key, status in statuses.items()]


def _template(content):
    """Encoded once, with holes: encoding each object would cost more than reading it does."""
    return json.dumps(content, separators=(",", ":"))


_NODE = _template(
    {
        "metadata": {
            "name": "node-%(n)d",
            "uid": "00000000-0000-4000-8000-%(n)012d",
            "resourceVersion": "1",
            "labels": {"kubernetes.io/hostname": "node-%(n)d"} | {f"example.com/label-{n}": "value" for n in range(15)},
            "managedFields": _managed_fields(4000),
        },
        "status": {
            "conditions": _conditions(
                Ready="True", MemoryPressure="False", DiskPressure="False", ServiceDomainNameResolutionReady="True"
            ),
            "images": [{"names": [f"registry.example.com/image@sha256:{n:064}"], "sizeBytes": n} for n in range(50)],
        },
    }
)
_CONTAINER = {
    "name": "app",
    "image": "registry.example.com/app:1",
    "env": [{"name": f"VARIABLE_{n}", "value": "a value"} for n in range(25)],
}
_POD = _template(
    {
        "metadata": {
            "name": "pod-%(n)d",
            "namespace": "team-%(owner)d",
            "uid": "00000000-0000-4000-9000-%(n)012d",
            "resourceVersion": "1",
            "labels": {"app": "app-%(owner)d", "controller-revision-hash": "abc", "tier": "node"},
            "ownerReferences": [
                {"apiVersion": "apps/v1", "kind": "%(kind)s", "name": "app", "uid": "%(owner)d", "controller": True}
            ],
            "managedFields": _managed_fields(3000),
        },
        "spec": {"nodeName": "node-%(node)d", "containers": [_CONTAINER]},
        "status": {
            "phase": "Running",
            "conditions": _conditions(
                Initialized="True", Ready="%(ready)s", ContainersReady="True", PodScheduled="True"
            ),
            "containerStatuses": [{"name": "app", "ready": True, "state": {"running": {"startedAt": _TIME}}}],
        },
    }
)
_DAEMON_SET = _template(
    {
        "metadata": {"name": "app", "namespace": "team-%(n)d", "uid": "%(n)d"},
        "spec": {"selector": {"matchLabels": {"app": "app-%(n)d"}}, "template": {"spec": {"containers": [_CONTAINER]}}},
    }
)
_LEASE = _template(
    {"metadata": {"name": "nodevitals-dns-node-%(n)d", "uid": "%(n)d"}, "spec": {"holderIdentity": "node-%(n)d"}}
)


def pod(number, ready="True"):
    node, owner = divmod(number, PODS_PER_NODE)
    kind = "DaemonSet" if owner < DAEMON_SETS else "ReplicaSet"
    return _POD % {"n": number, "node": node, "owner": owner, "kind": kind, "ready": ready}


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        url = urlsplit(self.path)
        query, resource = {key: value for key, [value] in parse_qs(url.query).items()}, url.path.rpartition("/")[2]
        if ("limit" not in query and "watch" not in query) or ("kruise.io/v1" in url.path and resource == "daemonsets"):
            self._answer(404, "{}")
        elif "watch" in query:
            self._stream(self.server.events[resource])
        else:
            count, make = self.server.objects.get(resource, (0, None))
            first = int(query.get("continue", 0))
            end = min(first + int(query["limit"]), count)
            metadata = json.dumps({"resourceVersion": "1", "continue": str(end) if end < count else ""})
            self._answer(200, f'{{"metadata":{metadata},"items":[{",".join(map(make, range(first, end)))}]}}')

    def do_PATCH(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self._answer(200, "{}")

    def _answer(self, status, text):
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def _stream(self, events):
        self.close_connection = True
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        # Shorter than the controller's patience, so that no event is written to a watch that it has left.
        with contextlib.suppress(queue.Empty, OSError):
            while line := f'{{"type":"MODIFIED","object":{events.get(timeout=30)}}}\n':
                self.wfile.write(f"{len(line):x}\r\n{line}\r\n".encode())
        with contextlib.suppress(OSError):
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


class LargeCluster(LoopbackServer):
    def __init__(self, nodes):
        self.events = defaultdict(queue.Queue)
        self.objects = {
            "nodes": (nodes, lambda n: _NODE % {"n": n}),
            "leases": (nodes, lambda n: _LEASE % {"n": n}),
            "daemonsets": (DAEMON_SETS, lambda n: _DAEMON_SET % {"n": n}),
            "pods": (nodes * PODS_PER_NODE, pod),
        }
        super().__init__(_Handler)
