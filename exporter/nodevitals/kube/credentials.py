"""Finds the API server, and who we are to it."""

import contextlib
import os
from pathlib import Path

import yaml
from kubernetes.client.configuration import Configuration
from kubernetes.config.config_exception import ConfigException
from kubernetes.config.incluster_config import SERVICE_TOKEN_FILENAME, load_incluster_config

from nodevitals.settings.values import SettingsError
from nodevitals.text import describe

_SERVICE_ACCOUNT = Path(SERVICE_TOKEN_FILENAME).parent


def load_configuration(
    kubeconfig: Path | None, *, context: str | None = None, flag: str = "--kubeconfig"
) -> Configuration:
    configuration = Configuration()
    in_cluster = not (kubeconfig or context) and "KUBERNETES_SERVICE_HOST" in os.environ and _SERVICE_ACCOUNT.exists()
    files = _files(kubeconfig)
    if not in_cluster and not any(os.path.exists(each) for each in _paths(files)):  # noqa: PTH110 (it never raises)
        raise SettingsError(f"cannot use the kubeconfig {files} (see {flag}): there is no such file")
    try:
        if in_cluster:
            load_incluster_config(configuration)  # type: ignore[no-untyped-call]
        else:
            # Late, since a pod needs none of what it imports.
            from kubernetes.config.kube_config import load_kube_config

            from nodevitals.kube.plug_in import bound_plug_ins

            bound_plug_ins()
            load_kube_config(  # type: ignore[no-untyped-call]
                files, context or current_context(kubeconfig), client_configuration=configuration, persist_config=False
            )
    except yaml.YAMLError:
        # Its message quotes the line, which may hold a token.
        raise SettingsError(f"the kubeconfig {files} is not valid YAML") from None
    except Exception as error:  # the loader raises whatever a malformed file happens to cause
        source = "the pod's service account" if in_cluster else f"the kubeconfig {files}"
        no_context = f"name {context} in" in str(error) and "/contexts" in str(error)
        cause = f"it has no context {context}" if no_context else describe(error)
        raise SettingsError(f"cannot use {source} (see {flag}): {cause}") from None
    configuration.retries = False
    configuration.connection_pool_maxsize = 4
    return configuration


def current_context(kubeconfig: Path | None) -> str | None:
    """Of several files in KUBECONFIG kubectl goes by the first that has one. The kubernetes package takes the last."""
    for path in _paths(_files(kubeconfig)):
        # What is wrong with a file is for the loader to say.
        with contextlib.suppress(OSError, ValueError, yaml.YAMLError):
            # A pipe can be read only once.
            content = yaml.safe_load(path.read_bytes()) if path.is_file() else None
            if isinstance(content, dict) and content.get("current-context"):
                return str(content["current-context"])
    return None


def _files(kubeconfig: Path | None) -> str:
    return str(kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config")


def _paths(files: str) -> list[Path]:
    return [Path(os.path.expanduser(each)) for each in files.split(os.pathsep) if each]  # noqa: PTH111 (it never raises)


def authorization(configuration: Configuration) -> dict[str, str]:
    """The header that carries our token, if we have one. It may run a credential plug-in, and so block.

    Raises OSError.
    """
    try:
        token = configuration.get_api_key_with_prefix("BearerToken", alias="authorization")
    except (ConfigException, ValueError) as error:
        raise OSError(f"cannot read our token: {describe(error)}") from None
    # A token file often ends in a line break, which no header can hold.
    token = (token or "").strip()
    # Left to the HTTP library, the error would quote it.
    if not (token.isascii() and token.isprintable()):
        raise OSError("our token has a line break or another character that no token has")
    return {"Authorization": token} if token else {}


def pod_namespace() -> str | None:
    file = _SERVICE_ACCOUNT / "namespace"
    return file.read_text().strip() if file.exists() else None


def own_namespace(setting: str | None) -> str:
    return setting or pod_namespace() or "kube-system"
