// Figures, graphs and timelines. Tables are in tables.ts.

import * as common from "@grafana/grafana-foundation-sdk/common";
import * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";
import * as prometheus from "@grafana/grafana-foundation-sdk/prometheus";
import * as stat from "@grafana/grafana-foundation-sdk/stat";
import * as statetimeline from "@grafana/grafana-foundation-sdk/statetimeline";
import * as timeseries from "@grafana/grafana-foundation-sdk/timeseries";
import { datasource } from "./board";
import type { Status } from "./promql";

/** What a panel says when no query has an answer. It must never read as health. */
export const unknown = "No current results";

export function query(expr: string, refId = "A"): prometheus.DataqueryBuilder {
  return new prometheus.DataqueryBuilder().datasource(datasource).refId(refId).expr(expr);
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
export function figure(title: string, description: string, expr: string): stat.PanelBuilder {
  return new stat.PanelBuilder()
    .title(title)
    .description(description)
    .datasource(datasource)
    .withTarget(query(expr).instant())
    .reduceOptions(new common.ReduceDataOptionsBuilder().calcs(["lastNotNull"]))
    .graphMode(common.BigValueGraphMode.None)
    .thresholds(thresholds("text", [0, "green"], [1, "red"]))
    .noValue("unknown")
    .height(3)
    .span(4);
}

/** A figure that is neither good nor bad. */
export function count(title: string, description: string, expr: string): stat.PanelBuilder {
  return figure(title, description, expr).thresholds(thresholds("text"));
}

const legend = () => new common.VizLegendOptionsBuilder().displayMode(common.LegendDisplayMode.List);

/** `series` maps each legend to its query. */
export function graph(
  title: string,
  description: string,
  series: Record<string, string>,
): timeseries.PanelBuilder {
  const targets = Object.entries(series).map(([name, expr], index) =>
    query(expr, "ABCD"[index]).range().legendFormat(name),
  );
  return new timeseries.PanelBuilder()
    .title(title)
    .description(description)
    .datasource(datasource)
    .targets(targets)
    .legend(legend().showLegend(true))
    .noValue(unknown)
    .min(0)
    .height(8);
}

/** A graph of counts, stacked so that equal ones do not hide each other. */
export function counts(
  title: string,
  description: string,
  series: Record<string, string>,
  colors: Record<string, string>,
): timeseries.PanelBuilder {
  const panel = graph(title, description, series)
    .stacking(new common.StackingConfigBuilder().mode(common.StackingMode.Normal).group("A"))
    .lineInterpolation(common.LineInterpolation.StepAfter)
    .showPoints(common.VisibilityMode.Never)
    .lineWidth(0)
    .fillOpacity(70)
    .axisSoftMax(1)
    .decimals(0);
  for (const [name, fixedColor] of Object.entries(colors)) {
    panel.overrideByName(name, [{ id: "color", value: { mode: "fixed", fixedColor } }]);
  }
  return panel;
}

export function timeline(
  title: string,
  description: string,
  expr: string,
  rowName: string,
  statuses: Record<string, Status>,
): statetimeline.PanelBuilder {
  return (
    new statetimeline.PanelBuilder()
      .title(title)
      .description(description)
      .noValue(unknown)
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
