// Reads a View as JSON, and prints what each panel shows once `@grafana/data` has transformed and
// formatted it: a JSON object with the lines of each title. tests/monitoring asserts them.

import { readFileSync } from "node:fs";
import * as grafana from "@grafana/data";
import { lastValueFrom } from "rxjs";
import { framesOf, type Panel, type View } from "./frames";

// The library reads both. Node.js 20 has neither.
Object.assign(
  globalThis,
  { window: {} },
  "navigator" in globalThis ? {} : { navigator: { languages: ["en-US"] } },
);

// Grafana's app fills these two registries. Left empty, transformations and overrides are skipped in silence.
grafana.standardTransformersRegistry.setInit(() => {
  const transformers = new Map(Object.values(grafana.standardTransformers).map((one) => [one.id, one]));
  return [...transformers.values()].map(
    (one) =>
      ({ id: one.id, name: one.name, transformation: async () => one }) as grafana.TransformerRegistryItem,
  );
});
const properties = `unit min max decimals displayName noValue color thresholds mappings links custom.align custom.cellOptions
  custom.filterable custom.hidden custom.hideFrom.viz custom.lineWidth custom.stacking custom.width custom.wrapHeaderText custom.wrapText`;
const fieldConfigRegistry = new grafana.FieldConfigOptionsRegistry(() =>
  properties.split(/\s+/).map((id) => ({
    id,
    name: id,
    path: id.replace("custom.", ""),
    isCustom: id.startsWith("custom."),
    editor: () => null,
    override: () => null,
    process: (value: unknown) => value,
    shouldApply: () => true,
  })),
);

const theme = grafana.createTheme();
const hues = ["green", "blue", "yellow", "orange", "red", "purple"];
const colorNames = new Map(
  hues.flatMap((hue) => [hue, `dark-${hue}`].map((name) => [theme.visualization.getColorByName(name), hue])),
);

/** As `3<red>`. Grey and plain text have no suffix. */
function colored(value: grafana.DisplayValue): string {
  const color = colorNames.get(value.color ?? "");
  return grafana.formattedValueToString(value) + (color ? `<${color}>` : "");
}

function displayed(field: grafana.Field, row: number): grafana.DisplayValue {
  if (!field.display) throw new Error(`${field.name} was not formatted`);
  return field.display(field.values[row]);
}

/** The header, then the rows in the order that the panel opens with. */
function tableLines(frames: grafana.DataFrame[], { title, options }: Panel): string[] {
  const [unsorted, ...more] = frames;
  if (!unsorted || more.length > 0) throw new Error(`${title}: its queries do not merge into one table`);
  const names = unsorted.fields.map((field) => grafana.getFieldDisplayName(field, unsorted, frames));
  const [sort] = (options.sortBy ?? []) as { displayName: string; desc: boolean }[];
  const frame = grafana.sortDataFrame(unsorted, names.indexOf(sort?.displayName ?? ""), sort?.desc);
  const line = (text: (field: grafana.Field, index: number) => string | undefined) =>
    frame.fields
      .flatMap((field, index) => (field.config.custom?.hideFrom?.viz ? [] : [text(field, index)?.trim()]))
      .join(" | ");
  const cell = (row: number) => (field: grafana.Field) =>
    (field.config.custom?.cellOptions?.type?.startsWith("color") ? colored : grafana.formattedValueToString)(
      displayed(field, row),
    );
  return [
    line((_, index) => names[index]),
    ...Array.from({ length: frame.length }, (_, row) => line(cell(row))),
  ];
}

/** Each series with its last value. */
function graphLines(frames: grafana.DataFrame[], { type }: Panel): string[] {
  const show = type === "state-timeline" ? colored : grafana.formattedValueToString;
  const lines = frames.flatMap((frame) =>
    frame.fields
      .slice(1)
      .map(
        (field) =>
          `${grafana.getFieldDisplayName(field, frame, frames)}: ${show(displayed(field, frame.length - 1))}`,
      ),
  );
  return lines.sort();
}

async function linesOf(panel: Panel, view: View): Promise<string[]> {
  const { fieldConfig, transformations = [] } = panel;
  // Each throws on a name that Grafana would pass over.
  for (const { id } of transformations) grafana.standardTransformersRegistry.get(id);
  for (const { id } of fieldConfig.overrides.flatMap((one) => one.properties)) fieldConfigRegistry.get(id);

  const data = await lastValueFrom(grafana.transformDataFrame(transformations, await framesOf(panel, view)));
  const common = { fieldConfig, theme, replaceVariables: (text: string) => text, timeZone: "utc" };
  const frames = grafana
    .applyFieldOverrides({ ...common, data, fieldConfigRegistry })
    .filter((frame) => frame.length > 0);
  if (panel.type === "stat") {
    const reduceOptions = panel.options.reduceOptions as grafana.ReduceDataOptions;
    return grafana
      .getFieldDisplayValues({ ...common, data: frames, reduceOptions })
      .map(({ display }) => colored(display));
  }
  if (frames.length === 0) return [fieldConfig.defaults.noValue ?? "No data"];
  return panel.type === "table" ? tableLines(frames, panel) : graphLines(frames, panel);
}

async function main(): Promise<void> {
  const view: View = JSON.parse(readFileSync(0, "utf8"));
  const shown: Record<string, string[]> = {};
  for (const panel of view.dashboard.panels) {
    shown[panel.title] = await linesOf(panel, view);
  }
  console.log(JSON.stringify(shown));
}

main().catch((error: unknown) => {
  console.error(error);
  process.exitCode = 1;
});
