"""Tiles, graphs and timelines. None of them shows a missing series as 0, as green, or as its last value."""

from collections.abc import Mapping

from grafana_foundation_sdk.builders import common, prometheus, stat, statetimeline, timeseries
from grafana_foundation_sdk.builders.dashboard import FieldColor
from grafana_foundation_sdk.models.common import (
    BigValueColorMode,
    BigValueGraphMode,
    BigValueTextMode,
    DataSourceRef,
    LegendPlacement,
    SortOrder,
    TooltipDisplayMode,
    VisibilityMode,
)
from grafana_foundation_sdk.models.dashboard import DynamicConfigValue, FieldColorModeId

from dashboards.generator import colors

DATASOURCE = DataSourceRef("prometheus", "${datasource}")
States = dict[int, tuple[str, str]]


def query(expr: str, legend: str = "", *, position: int = 0) -> prometheus.Dataquery:
    target = prometheus.Dataquery().datasource(DATASOURCE).ref_id(chr(ord("A") + position)).expr(expr)
    return target.legend_format(legend) if legend else target


def tile(title: str, description: str, values: str | Mapping[str, str], scale: dict[float, str]) -> stat.Panel:
    """`values` is one query, or several by their legends. They are instant: a range would keep the last value."""
    legends = {"": values} if isinstance(values, str) else values
    return (
        stat.Panel()
        .title(title)
        .description(description)
        .datasource(DATASOURCE)
        .targets([query(expr, legend, position=i).instant() for i, (legend, expr) in enumerate(legends.items())])
        .reduce_options(common.ReduceDataOptions().calcs(["last"]))
        .text_mode(BigValueTextMode.VALUE if isinstance(values, str) else BigValueTextMode.VALUE_AND_NAME)
        .graph_mode(BigValueGraphMode.NONE)
        .color_mode(BigValueColorMode.VALUE)
        .color_scheme(FieldColor().mode(FieldColorModeId.THRESHOLDS))
        .thresholds(colors.steps(scale))
        .unit("short")
        .no_value("No data")
        .height(4)
    )


def state_tile(title: str, description: str, values: str | Mapping[str, str], states: States) -> stat.Panel:
    return tile(title, description, values, {0: colors.DOUBTFUL}).mappings([colors.named(states)])


def graph(title: str, description: str, lines: Mapping[str, str], *, unit: str = "short") -> timeseries.Panel:
    """`lines` has the queries by their legends."""
    panel = (
        timeseries.Panel()
        .title(title)
        .description(description)
        .datasource(DATASOURCE)
        .targets([query(expr, legend, position=i).range() for i, (legend, expr) in enumerate(lines.items())])
        .legend(common.VizLegendOptions().show_legend(True).placement(LegendPlacement.BOTTOM))
        .tooltip(common.VizTooltipOptions().mode(TooltipDisplayMode.MULTI).sort(SortOrder.DESCENDING))
        .color_scheme(FieldColor().mode(FieldColorModeId.PALETTE_CLASSIC))
        .span_nulls(False)
        .fill_opacity(10)
        .unit(unit)
        .min(0)
        .height(8)
    )
    # Else the first line is green and the fifth red, whatever they count.
    for words, color in colors.OF_LEGENDS.items():
        fixed = FieldColor().mode(FieldColorModeId.SHADES).fixed_color(color).build()
        panel.override_by_regexp(f"/(^| )({words})( |$)/", [DynamicConfigValue("color", fixed)])
    return panel


def timeline(title: str, description: str, lanes: Mapping[str, str], states: States) -> statetimeline.Panel:
    """`lanes` has the queries by their legends."""
    return (
        statetimeline.Panel()
        .title(title)
        .description(description)
        .datasource(DATASOURCE)
        .targets([query(expr, legend, position=i).range() for i, (legend, expr) in enumerate(lanes.items())])
        # Under the thresholds scheme, a timeline shows ranges of values in place of the states' names.
        .color_scheme(FieldColor().mode(FieldColorModeId.FIXED).fixed_color(colors.NO_DATA))
        .mappings([colors.named(states)])
        .legend(common.VizLegendOptions().show_legend(False).placement(LegendPlacement.BOTTOM))
        .tooltip(common.VizTooltipOptions().mode(TooltipDisplayMode.SINGLE).sort(SortOrder.NONE))
        .show_value(VisibilityMode.AUTO)
        .height(8)
    )
