// Grafana's panel plug-ins live in its app. These put the same components of @grafana/ui in their place.

import * as data from "@grafana/data";
import { config } from "@grafana/runtime";
import * as ui from "@grafana/ui";
import { TableNG } from "@grafana/ui/unstable";
import type { ComponentProps, ComponentType } from "react";

const theme = config.theme2;

type Props<Options = object> = data.PanelProps<Options>;

/** A field option that takes any value as it is. */
export function property(id: string, defaultValue?: unknown) {
  const nothing = () => null;
  const process = (value: unknown) => value;
  return {
    id,
    name: id,
    path: id,
    editor: nothing,
    override: nothing,
    process,
    shouldApply: () => true,
    defaultValue,
  };
}

function orNoData<Options>(Panel: ComponentType<Props<Options>>): ComponentType<Props<Options>> {
  return (props) =>
    props.data.series.some((frame) => frame.fields.length > 0) ? (
      <Panel {...props} />
    ) : (
      <div
        style={{ display: "grid", placeItems: "center", height: "100%", color: theme.colors.text.secondary }}
      >
        {props.fieldConfig.defaults.noValue ?? "No data"}
      </div>
    );
}

function Table({
  data: { series },
  options,
  width,
  height,
}: Props<Pick<ComponentProps<typeof TableNG>, "sortBy">>) {
  // As the app does. Without it the headers read "Value #A", and nothing is sorted.
  data.cacheFieldDisplayNames(series);
  const [frame] = series;
  // Without virtualization every row is laid out, and so measured.
  return (
    frame && (
      <TableNG {...{ width, height }} data={frame} sortBy={options.sortBy} enableVirtualization={false} />
    )
  );
}

type StatOptions = Pick<ComponentProps<typeof ui.BigValue>, "colorMode" | "graphMode" | "justifyMode"> & {
  reduceOptions: data.ReduceDataOptions;
};

function Stat({
  data: { series },
  options,
  fieldConfig,
  replaceVariables,
  width,
  height,
}: Props<StatOptions>) {
  const { reduceOptions, colorMode, graphMode, justifyMode } = options;
  const [value] = data.getFieldDisplayValues({
    data: series,
    fieldConfig,
    reduceOptions,
    replaceVariables,
    theme,
  });
  const look = {
    width,
    height,
    theme,
    colorMode,
    graphMode,
    justifyMode,
    textMode: ui.BigValueTextMode.Value,
  };
  return value && <ui.BigValue {...look} value={value.display} count={1} />;
}

function Graph({
  data: { series },
  options,
  timeRange,
  width,
  height,
}: Props<{ legend: ui.VizLegendOptions }>) {
  const frame = { timeRange, width, height, legend: options.legend };
  return <ui.TimeSeries {...frame} frames={series} structureRev={1} timeZone="utc" />;
}

/** No state timeline is in the libraries. This shows its rows and colours, and nothing of its layout. */
function Timeline({ data: { series }, timeRange: { from, to }, height }: Props) {
  const percent = (milliseconds: number) => `${(100 * milliseconds) / (to.valueOf() - from.valueOf())}%`;
  const rows = series.map((frame) => {
    const [times, states] = frame.fields;
    if (!times || !states) return null;
    const name = data.getFieldDisplayName(states, frame, series);
    const spans = times.values.map((time: number, index) => {
      const background = states.display?.(states.values[index]).color;
      const place = {
        left: percent(time - from.valueOf()),
        width: percent(1.2 * (times.config.interval ?? 0)),
      };
      return <div key={time} style={{ position: "absolute", top: 2, bottom: 2, background, ...place }} />;
    });
    return (
      <div
        key={name}
        style={{ display: "flex", alignItems: "center", gap: 8, height: height / series.length }}
      >
        <div style={{ flex: "0 0 24%", textAlign: "right", fontSize: 12 }}>{name}</div>
        <div style={{ flex: 1, position: "relative", height: "100%", overflow: "hidden" }}>{spans}</div>
      </div>
    );
  });
  return <div>{rows}</div>;
}

function withCustom(defaults: Record<string, unknown>, ...others: string[]) {
  const all = [
    ...Object.entries(defaults).map(([id, value]) => property(id, value)),
    ...others.map((id) => property(id)),
  ];
  return {
    useCustomConfig: (builder: data.FieldConfigEditorBuilder<object>) => {
      for (const one of all) builder.addCustomEditor(one);
    },
  };
}

const tableFields = withCustom(
  { align: "auto", cellOptions: { type: "auto" } },
  ...["width", "minWidth", "filterable", "wrapText", "wrapHeaderText", "hideFrom.viz"],
);
const graphFields = {
  ...withCustom(
    { drawStyle: "line", lineWidth: 1 },
    ...["stacking", "fillOpacity", "lineInterpolation", "showPoints", "axisSoftMax"],
  ),
  standardOptions: { color: { defaultValue: { mode: "palette-classic" } } },
};

export const plugins: Record<string, data.PanelPlugin> = {
  table: new data.PanelPlugin(orNoData(Table)).useFieldConfig(tableFields),
  stat: new data.PanelPlugin(Stat).setNoPadding().useFieldConfig(),
  timeseries: new data.PanelPlugin(orNoData(Graph)).useFieldConfig(graphFields),
  "state-timeline": new data.PanelPlugin(orNoData(Timeline)).useFieldConfig(),
};
