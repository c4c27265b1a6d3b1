"""An API server on loopback that only lists and gets, for sizes, clocks and refusals that the lab cannot give."""

import contextlib
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

_PATH = re.compile(r"/(?:api/v1|apis/[^/]+/[^/]+)(?:/namespaces/([^/]+)(?=/))?/([^/]+)(?:/([^/]+))?")


def kubeconfig(file, current="a", **servers):
    """A context for each of `servers`."""
    content = {
        "current-context": current,
        "contexts": [{"name": name, "context": {"cluster": name}} for name in servers],
        "clusters": [{"name": name, "cluster": {"server": server}} for name, server in servers.items()],
    }
    file.write_text(json.dumps(content))
    return file


def _selectable(item):
    metadata = item["metadata"]
    fields = {f"metadata.{key}": metadata.get(key) for key in ("name", "namespace")}
    return metadata.get("labels", {}) | fields | {"spec.nodeName": item.get("spec", {}).get("nodeName", "")}


@contextlib.contextmanager
def serving(objects, *, now=time.time, refuse=lambda resource, namespace: None, user="someone"):
    """`objects` are lists by resource, and `refuse` may give an HTTP status. Yields the URL and the requests so far."""
    requests = []
    # Encoded beforehand, so that a benchmark does not time the stand-in.
    encoded = {key: [(_selectable(each), json.dumps(each)) for each in items] for key, items in objects.items()}

    def answer(target):
        url = urlsplit(target)
        query, (namespace, resource, name) = dict(parse_qsl(url.query)), _PATH.fullmatch(url.path).groups()
        if status := refuse(resource, namespace) or (resource not in encoded and 404):
            return status, json.dumps({"message": f'User "{user}" cannot list resource "{resource}"'})
        scope = {"metadata.namespace": namespace, "metadata.name": name}
        terms = re.findall(
            r"([^,!=]+)(!?)=([^,]*)", f"{query.get('fieldSelector', '')},{query.get('labelSelector', '')}"
        )
        terms += [(key, "", value) for key, value in scope.items() if value]
        found = encoded[resource]
        for key, negated, value in terms:
            found = [(fields, text) for fields, text in found if (fields.get(key) == value) != bool(negated)]
        found = [text for _, text in found]
        if name:
            return (200, found[0]) if found else (404, "{}")
        start = int(query.get("continue", 0))
        end = start + int(query["limit"])
        metadata = json.dumps({"continue": str(end) if end < len(found) else ""})
        return 200, f'{{"metadata": {metadata}, "items": [{",".join(found[start:end])}]}}'

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, text = answer(self.path)
            self.send_response(status)
            self.send_header("Content-Length", len(body := text.encode()))
            self.end_headers()
            with contextlib.suppress(OSError):
                self.wfile.write(body)

        def date_time_string(self, timestamp=None):
            return super().date_time_string(now())

        def log_request(self, *arguments):
            requests.append(f"{self.command} {self.path}")

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
