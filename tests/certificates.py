"""Throwaway certificates for our own port and its clients."""

import ssl
import subprocess

_NEW = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "2"]


class Authority:
    """A CA in `folder`, and from it tls.crt for the server `nodevitals`, and client.crt."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        leaf = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE", "-addext"]
        for name, options in {
            "ca": ["-addext", "keyUsage=keyCertSign"],
            "tls": [*leaf, "extendedKeyUsage=serverAuth", "-addext", "subjectAltName=DNS:nodevitals"],
            "client": [*leaf, "extendedKeyUsage=clientAuth"],
        }.items():
            files = ["-subj", f"/CN={folder.name}-{name}", "-keyout", f"{name}.key", "-out", f"{name}.crt"]
            subprocess.run([*_NEW, *files, *options], cwd=folder, check=True, capture_output=True)

    def secret(self):
        return {name: (self.folder / name).read_text() for name in ("tls.crt", "tls.key", "ca.crt")}

    def client(self, shows=None):
        """Trusts this CA, and shows the client certificate of the authority `shows`."""
        context = ssl.create_default_context(cafile=self.folder / "ca.crt")
        context.check_hostname = False
        if shows:
            context.load_cert_chain(shows.folder / "client.crt", shows.folder / "client.key")
        return context
