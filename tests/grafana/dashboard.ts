// Grafana's own types, made to fit JSON and to check each kind of panel's options.
import type * as schema from "@grafana/schema";
import type * as stat from "@grafana/schema/dist/esm/raw/composable/stat/panelcfg/x/StatPanelCfg_types.gen";
import type * as timeline from "@grafana/schema/dist/esm/raw/composable/statetimeline/panelcfg/x/StateTimelinePanelCfg_types.gen";
import type * as table from "@grafana/schema/dist/esm/raw/composable/table/panelcfg/x/TablePanelCfg_types.gen";
import type * as timeseries from "@grafana/schema/dist/esm/raw/composable/timeseries/panelcfg/x/TimeSeriesPanelCfg_types.gen";

// JSON holds the values of enums, not their members.
type Json<T> = T extends string ? `${T}` : T extends object ? { [Key in keyof T]: Json<T[Key]> } : T;

type Panel<Type, Options, Custom> = Omit<schema.Panel, "type" | "options" | "fieldConfig"> & {
  type: Type;
  options?: Options;
  fieldConfig: Omit<schema.FieldConfigSource, "defaults"> & {
    defaults: Omit<schema.FieldConfig, "custom"> & { custom?: Partial<Custom> };
  };
};

// These four ship with Grafana, so a panel that needs a plug-in fails too.
export type Dashboard = Json<
  Omit<schema.Dashboard, "panels"> & {
    panels: Array<
      | Panel<"stat", stat.Options, never>
      | Panel<"state-timeline", timeline.Options, timeline.FieldConfig>
      | Panel<"table", table.Options, table.FieldConfig>
      | Panel<"timeseries", timeseries.Options, timeseries.FieldConfig>
    >;
  }
>;
