// The few kinds of panel that the dashboards are made of.

import * as common from "@grafana/grafana-foundation-sdk/common";
import * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";
import * as prometheus from "@grafana/grafana-foundation-sdk/prometheus";
import * as stat from "@grafana/grafana-foundation-sdk/stat";
import * as statetimeline from "@grafana/grafana-foundation-sdk/statetimeline";
import * as table from "@grafana/grafana-foundation-sdk/table";
import * as timeseries from "@grafana/grafana-foundation-sdk/timeseries";
import type { Status } from "./promql";

export const nodeUid = "nodemuster-node";
export const fleetUid = "nodemuster-fleet";

/** Grafana's syntax for a variable, which a JavaScript string would take for its own. */
function variable(name: string): string {
  return `\${${name}}`;
}

const datasource: common.DataSourceRef = { type: "prometheus", uid: variable("datasource") };

export function labelVariable(name: string, series: string): dashboard.QueryVariableBuilder {
  return new dashboard.QueryVariableBuilder(name)
    .datasource(datasource)
    .query(`label_values(${series},${name})`)
    .refresh(dashboard.VariableRefresh.OnTimeRangeChanged)
    .sort(dashboard.VariableSort.AlphabeticalAsc);
}

export function board(uid: string, title: string): dashboard.DashboardBuilder {
  return new dashboard.DashboardBuilder(title)
    .uid(uid)
    .tags(["nodemuster"])
    .time({ from: "now-6h", to: "now" })
    .refresh("1m")
    .tooltip(dashboard.DashboardCursorSync.Crosshair)
    .withVariable(
      new dashboard.DatasourceVariableBuilder("datasource").label("data source").type("prometheus"),
    )
    .withVariable(labelVariable("cluster", "nodemuster_build_info"));
}

function refId(index: number): string {
  return String.fromCharCode("A".charCodeAt(0) + index);
}

function query(expr: string, index = 0): prometheus.DataqueryBuilder {
  return new prometheus.DataqueryBuilder().datasource(datasource).refId(refId(index)).expr(expr);
}

export function mappings(statuses: Record<string, Status>): dashboard.ValueMapping[] {
  const options = Object.fromEntries(
    Object.values(statuses).map(({ code, text, color }, index) => [code, { text, color, index }]),
  );
  return [{ type: dashboard.MappingType.ValueToText, options }];
}

/** The colour `base`, and each further colour from its value upwards. */
export function thresholds(base: string, ...steps: [number, string][]): dashboard.ThresholdsConfigBuilder {
  return new dashboard.ThresholdsConfigBuilder()
    .mode(dashboard.ThresholdsMode.Absolute)
    .steps([{ value: null, color: base }, ...steps.map(([value, color]) => ({ value, color }))]);
}

/** A figure that should be 0. No data takes the base colour, so that it never looks healthy. */
export function figure(title: string, expr: string): stat.PanelBuilder {
  return new stat.PanelBuilder()
    .title(title)
    .datasource(datasource)
    .withTarget(query(expr).instant())
    .reduceOptions(new common.ReduceDataOptionsBuilder().calcs(["lastNotNull"]))
    .graphMode(common.BigValueGraphMode.None)
    .thresholds(thresholds("text", [0, "green"], [1, "red"]))
    .noValue("unknown")
    .height(4);
}

const legend = () => new common.VizLegendOptionsBuilder().displayMode(common.LegendDisplayMode.List);

export function graph(title: string, expr: string, seriesName: string): timeseries.PanelBuilder {
  return new timeseries.PanelBuilder()
    .title(title)
    .datasource(datasource)
    .withTarget(query(expr).range().legendFormat(seriesName))
    .legend(legend().showLegend(true))
    .min(0)
    .height(8);
}

export function timeline(
  title: string,
  expr: string,
  rowName: string,
  statuses: Record<string, Status>,
): statetimeline.PanelBuilder {
  return (
    new statetimeline.PanelBuilder()
      .title(title)
      .datasource(datasource)
      .withTarget(query(expr).range().legendFormat(rowName))
      .mappings(mappings(statuses))
      // Under the default scheme, thresholds, the panel draws ranges of values and not the mappings.
      .colorScheme(
        new dashboard.FieldColorBuilder().mode(dashboard.FieldColorModeId.Fixed).fixedColor("text"),
      )
      .legend(legend().showLegend(false))
      .mergeValues(true)
  );
}

export function rawTable(title: string, ...exprs: string[]): table.PanelBuilder {
  return new table.PanelBuilder()
    .title(title)
    .datasource(datasource)
    .targets(
      exprs.map((expr, index) => query(expr, index).instant().format(prometheus.PromQueryFormat.Table)),
    )
    .height(8);
}

/** A table with a column for each of `labels`, then one for each query in `values`. */
export function list(title: string, labels: string[], values: Record<string, string>): table.PanelBuilder {
  const names = Object.keys(values);
  const fields = names.length === 1 ? ["Value"] : names.map((_, index) => `Value #${refId(index)}`);
  return rawTable(title, ...Object.values(values))
    .withTransformation({ id: "merge", options: {} })
    .withTransformation({
      id: "organize",
      options: {
        excludeByName: { Time: true },
        indexByName: Object.fromEntries([...labels, ...fields].map((field, index) => [field, index])),
        renameByName: Object.fromEntries(fields.map((field, index) => [field, names[index]])),
      },
    })
    .filterable(true);
}

export function sortedBy(column: string, order: "ascending" | "descending") {
  return [new common.TableSortByFieldStateBuilder().displayName(column).desc(order === "descending")];
}

export const seconds: dashboard.DynamicConfigValue[] = [{ id: "unit", value: "s" }];

export function coloured(statuses: Record<string, Status>): dashboard.DynamicConfigValue[] {
  return [
    { id: "mappings", value: mappings(statuses) },
    { id: "custom.cellOptions", value: { type: common.TableCellDisplayMode.ColorBackground } },
  ];
}

const nodeUrl = [
  `/d/${nodeUid}?var-node=${variable("__value.raw:percentencode")}`,
  variable("datasource:queryparam"),
  // Without braces: `{cluster` is how the chart finds the label, which it may rename.
  "var-cluster=$cluster",
  variable("__url_time_range"),
].join("&");

export const linksToNode: dashboard.DynamicConfigValue[] = [
  { id: "links", value: [{ title: "This node over time", url: nodeUrl }] },
];
