"""From a name in a panel to the dashboard about it."""

from grafana_foundation_sdk.builders.dashboard import DashboardLink
from grafana_foundation_sdk.models.dashboard import DashboardLinkType

_DASHBOARD_OF = {"node": "node", "namespace": "probes"}


def to_dashboard(name: str, *, query: str = "") -> DashboardLink:
    context = "${datasource:queryparam}&${cluster:queryparam}&${__url_time_range}"
    url = f"/d/nodevitals-{name}?{context}{query}"
    return DashboardLink(f"Open the {name} dashboard").type(DashboardLinkType.LINK).url(url)


def from_cell(label: str) -> DashboardLink:
    return to_dashboard(_DASHBOARD_OF[label], query=f"&var-{label}=${{__value.raw}}")


def from_series(label: str) -> DashboardLink:
    return to_dashboard(_DASHBOARD_OF[label], query=f"&var-{label}=${{__field.labels.{label}}}")
