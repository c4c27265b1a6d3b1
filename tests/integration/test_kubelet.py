"""Kubelets that the lab does not have: other certificates, and the read-only port."""

import ssl

import msgspec
import pytest

from nodevitals.kube.objects import Node
from nodevitals.node.kubelet import Kubelet
from nodevitals.node.view import SourceError
from tests.integration.peers import Script, api_at, response, server_tls

PODS = response(200, {"items": [{"metadata": {"uid": "u"}}]})


async def read(port, *, name="n1", api=None, **options):
    status = {
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
    }
    defaults = {"ca": None, "insecure": False, "address_type": "InternalIP", "read_only_port": None}
    kubelet = Kubelet(api or api_at(1), **defaults | options)
    return list(await kubelet.read(msgspec.convert({"metadata": {"name": name}, "status": status}, Node)))


@pytest.mark.parametrize("file", ["kubelet.crt", "leaf.crt", "ca.crt"])
async def test_the_kubelets_own_certificate_is_accepted_though_it_has_no_ip(serve, kubelet_certificate, file):
    server = Script(PODS)
    assert await read(await serve(server, tls=server_tls(kubelet_certificate)), ca=kubelet_certificate / file) == ["u"]
    assert "Authorization: Bearer secret\r\n" in server.requests[0]


async def test_kubeadms_certificate_is_trusted_by_default_even_after_its_year(serve, kubelet_certificate, monkeypatch):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(kubelet_certificate / "expired.crt", kubelet_certificate / "kubelet.key")
    port = await serve(Script(PODS), tls=tls)
    monkeypatch.setattr("nodevitals.node.kubelet.SELF_SIGNED", kubelet_certificate / "expired.crt")
    assert await read(port) == ["u"]
    with pytest.raises(SourceError, match="not for this node"):
        await read(port, name="n2")
    with pytest.raises(SourceError, match="has expired"):
        await read(port, ca=kubelet_certificate / "ca.crt")


@pytest.mark.parametrize(("name", "file"), [("n1", "stranger.crt"), ("n2", "kubelet.crt"), ("n1", None)])
async def test_an_unverified_kubelet_never_sees_our_token(serve, kubelet_certificate, name, file):
    server = Script(PODS)
    port = await serve(server, tls=server_tls(kubelet_certificate))
    with pytest.raises(SourceError, match=r"cannot verify .*--kubelet-ca.*--kubelet-insecure-tls"):
        await read(port, name=name, ca=file and kubelet_certificate / file)
    assert server.requests == []
    assert await read(port, name=name, insecure=True) == ["u"]


async def test_the_read_only_port_gets_no_token(serve):
    server = Script(PODS)
    assert await read(1, read_only_port=await serve(server)) == ["u"]
    assert "secret" not in server.requests[0]


async def test_a_refused_token_is_read_again(serve, kubelet_certificate):
    server, tokens = Script(response(401), PODS), iter(["old", "new"])
    port = await serve(server, tls=server_tls(kubelet_certificate))
    assert await read(port, api=api_at(1, lambda: next(tokens)), insecure=True) == ["u"]
    assert "Bearer new" in server.requests[1]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (response(200, b"<html>"), "malformed list"),
        (response(200, {"kind": "Status"}), "malformed list"),
        (response(500, b"oops"), "HTTP 500: oops"),
    ],
)
async def test_an_answer_that_is_no_pod_list_is_an_error_and_not_an_empty_node(serve, reply, cause):
    with pytest.raises(SourceError, match=cause):
        await read(1, read_only_port=await serve(Script(reply)))
