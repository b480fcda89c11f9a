// Stands in for Grafana's Prometheus data source, which is under the AGPL: a panel's queries as data frames.

import type { DataFrame, Field, FieldConfigSource, FieldType } from "@grafana/data";

export interface Target {
  refId: string;
  expr: string;
  instant?: boolean;
  format?: string;
  legendFormat?: string;
}

export interface Panel {
  id: number;
  type: string;
  title: string;
  description?: string;
  gridPos: { x: number; y: number; w: number; h: number };
  targets: Target[];
  options: Record<string, unknown>;
  fieldConfig: FieldConfigSource;
  transformations?: { id: string; options: unknown }[];
}

/** A dashboard as someone has opened it. */
export interface View {
  prometheus: string;
  dashboard: { panels: Panel[] };
  variables: Record<string, string>;
  /** The time range, which ends now, and the step of its graphs, in seconds. */
  range: number;
  step: number;
}

type Point = [time: number, value: string];
interface Series {
  metric: Record<string, string>;
  value?: Point;
  values?: Point[];
}

function interpolate(expr: string, { variables, range, step }: View): string {
  const all: Record<string, string> = {
    ...variables,
    __range: `${range}s`,
    __range_s: `${range}`,
    __interval: `${step}s`,
    __interval_ms: `${step * 1000}`,
    __rate_interval: `${10 * step}s`,
  };
  return expr.replace(/\$([a-z_]+)/g, (_, name: string) => {
    const value = all[name];
    if (value === undefined) throw new Error(`no variable $${name} for ${expr}`);
    return value;
  });
}

async function ask({ expr, instant }: Target, view: View, end: number): Promise<Series[]> {
  const query = interpolate(expr, view);
  const times: Record<string, string> = instant
    ? { time: `${end}` }
    : { start: `${end - view.range}`, end: `${end}`, step: `${view.step}` };
  const response = await fetch(`${view.prometheus}/api/v1/${instant ? "query" : "query_range"}`, {
    method: "POST",
    body: new URLSearchParams({ query, ...times }),
  });
  const reply = (await response.json()) as { error?: string; data: { result: Series[] } };
  if (reply.error) throw new Error(`${reply.error} in ${query}`);
  return reply.data.result;
}

function field(name: string, type: `${FieldType}`, values: unknown[], more: Partial<Field> = {}): Field {
  return { name, type: type as FieldType, values, config: {}, ...more };
}

function asTable(found: Series[], refId: string, valueName: string): DataFrame {
  const labels = new Set(found.flatMap(({ metric }) => Object.keys(metric).sort()));
  const column = (label: string) => found.map(({ metric }) => metric[label] ?? "");
  const times = found.map(() => 0);
  const values = found.map(({ value }) => Number(value?.[1]));
  const fields = [
    field("Time", "time", times),
    ...[...labels].map((label) => field(label, "string", column(label))),
    field(valueName, "number", values),
  ];
  return { refId, length: found.length, fields };
}

function asLine({ metric, value, values }: Series, { refId, legendFormat }: Target, step: number): DataFrame {
  const points = values ?? (value ? [value] : []);
  const displayNameFromDS = legendFormat?.replace(/{{(\w+)}}/g, (_, label: string) => metric[label] ?? "");
  const times = points.map(([time]) => time * 1000);
  const numbers = points.map(([, number]) => Number(number));
  const fields = [
    field("Time", "time", times, { config: { interval: step * 1000 } }),
    field("Value", "number", numbers, { labels: metric, config: { displayNameFromDS } }),
  ];
  return { refId, length: points.length, fields };
}

export async function framesOf({ targets }: Panel, view: View): Promise<DataFrame[]> {
  const frames: DataFrame[] = [];
  const end = Date.now() / 1000;
  for (const target of targets) {
    const { refId, format } = target;
    const found = await ask(target, view, end);
    if (found.length === 0) {
      frames.push({ refId, fields: [], length: 0 });
    } else if (format === "table") {
      frames.push(asTable(found, refId, targets.length > 1 ? `Value #${refId}` : "Value"));
    } else {
      frames.push(...found.map((series) => asLine(series, target, view.step)));
    }
  }
  return frames;
}
