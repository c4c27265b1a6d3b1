"""The other end of a connection."""

import json
import ssl

from kubernetes.client.configuration import Configuration

from nodevitals.kube.api import Api


def response(status=200, body=b"", **headers):
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    return (
        f"HTTP/1.1 {status} X\r\n{lines}Connection: close\r\nContent-Length: {len(content)}\r\n\r\n".encode() + content
    )


class Script:
    """Answers each request with the next of `replies`, and with the last from then on. A reply may be a function."""

    def __init__(self, *replies):
        self.replies, self.requests = replies, []

    async def __call__(self, request, writer):
        reply = self.replies[min(len(self.requests), len(self.replies) - 1)]
        self.requests.append(request)
        if callable(reply):
            await reply(writer)
        else:
            writer.write(reply)


def server_tls(folder):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "kubelet.crt", folder / "kubelet.key")
    return context


def api_at(port, token=lambda: "secret"):
    def configuration():
        return Configuration(
            host=f"http://127.0.0.1:{port}", api_key={"BearerToken": f"Bearer {token()}"}, retries=False
        )

    return Api(configuration, field_manager="test")
