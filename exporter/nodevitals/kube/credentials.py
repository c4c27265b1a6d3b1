"""Finds the API server, and who we are to it."""

import os
from pathlib import Path

import yaml
from kubernetes.client.configuration import Configuration
from kubernetes.config import incluster_config, kube_config

from nodevitals.settings.values import SettingsError
from nodevitals.text import describe

_SERVICE_ACCOUNT = Path(incluster_config.SERVICE_TOKEN_FILENAME).parent


def load_configuration(
    kubeconfig: Path | None, *, context: str | None = None, flag: str = "--kubeconfig"
) -> Configuration:
    configuration = Configuration()
    in_cluster = not kubeconfig and "KUBERNETES_SERVICE_HOST" in os.environ and _SERVICE_ACCOUNT.exists()
    files = str(kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config")
    try:
        if in_cluster:
            incluster_config.load_incluster_config(configuration)  # type: ignore[no-untyped-call]
        else:
            kube_config.load_kube_config(  # type: ignore[no-untyped-call]
                files, context, client_configuration=configuration, persist_config=False
            )
    except yaml.YAMLError:
        # Its message quotes the line, which may hold a token.
        raise SettingsError(f"the kubeconfig {files} is not valid YAML") from None
    except Exception as error:  # the loader raises whatever a malformed file happens to cause
        source = "the pod's service account" if in_cluster else f"the kubeconfig {files}"
        raise SettingsError(f"cannot use {source} (see {flag}): {describe(error)}") from None
    configuration.retries = False
    configuration.connection_pool_maxsize = 4
    return configuration


def authorization(configuration: Configuration) -> dict[str, str]:
    """The header that carries our token, if we have one. It may run a credential plug-in, and so block."""
    token = configuration.get_api_key_with_prefix("BearerToken", alias="authorization")
    # A token file often ends in a line break, which no header can hold.
    return {"Authorization": token.strip()} if token else {}


def pod_namespace() -> str | None:
    file = _SERVICE_ACCOUNT / "namespace"
    return file.read_text().strip() if file.exists() else None


def own_namespace(setting: str | None) -> str:
    return setting or pod_namespace() or "kube-system"
