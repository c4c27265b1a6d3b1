"""The settings that the agent and the controller share."""

from dataclasses import dataclass
from pathlib import Path

from nodevitals.settings import values
from nodevitals.settings.declare import setting


@dataclass(frozen=True, kw_only=True)
class ProcessSettings:
    kubeconfig: Path | None = setting(
        values.readable_file,
        "FILE",
        "How to reach the API. By default the pod's service account, then KUBECONFIG, then ~/.kube/config.",
    )
    namespace: str | None = setting(
        values.namespace, "NAME", "Where our Leases and state live. By default the pod's namespace, else kube-system."
    )
    log_level: str = setting(
        values.one_of("debug", "info", "warning", "error"), "LEVEL", "debug, info, warning or error.", default="info"
    )
    log_format: str = setting(values.one_of("logfmt", "json"), "FORMAT", "logfmt or json.", default="logfmt")
