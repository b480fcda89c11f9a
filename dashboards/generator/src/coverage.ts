// The auditor's view. A month of the raw series would be too much for one query, since telling current
// from stale reads every agent's `nodemuster_synced`. So this reads what the rules record.

import type { Dashboard } from "@grafana/grafana-foundation-sdk/dashboard";
import { board, clusterChoices, queryVariable } from "./board";
import * as columns from "./columns";
import * as panels from "./panels";
import { list, type Value } from "./tables";

const maxGaps = 200;
const inClusters = 'cluster=~"$clusters"';

function metric(name: string, ...matchers: string[]): string {
  return `${name}{${[inClusters, 'ds_namespace="$namespace"', 'daemonset="$daemonset"', ...matchers].join(", ")}}`;
}

type Nodes = "expected" | "ready" | "accepted" | "gap";
const nodes = (which: Nodes) => `max by (cluster) (${metric(`daemonset:nodemuster_nodes:${which}`)})`;
const nodeMinutes = (which: Nodes) => `sum_over_time(${nodes(which)}[$__range:1m])`;
const shareOf = (which: Nodes, by = "") =>
  `sum ${by} (${nodeMinutes(which)}) / sum ${by} (${nodeMinutes("expected")})`;
const observed = `clamp_max(count_over_time(${nodes("expected")}[$__range:1m]) * 60 / $__range_s, 1)`;
const anyRecord = `count_over_time(${metric("daemonset:nodemuster_nodes:expected")}[$__range])`;

const figure = (title: string, description: string, expr: string) =>
  panels.count(title, description, expr).unit("percentunit").decimals(3).span(6);
const share = (name: string, which: Nodes): Value => ({
  name,
  expr: (by) => shareOf(which, by),
  look: columns.share,
});

const byCluster = list({
  title: "By cluster",
  description: "The figures above, for each cluster. A cluster that never had the daemon has no row.",
  labels: ["cluster"],
  values: [
    share("covered", "ready"),
    share("accepted", "accepted"),
    share("gaps", "gap"),
    { name: "observed", expr: () => observed, look: columns.share },
    {
      name: "node-hours",
      expr: () => `${nodeMinutes("expected")} / 60`,
      look: [...columns.width(120), { id: "decimals", value: 0 }],
    },
  ],
  sortBy: "gaps",
  none: ["No node should run it", anyRecord],
});

/** Seconds that each value of `by` adds up to. The step grows with the range, which bounds the query. */
function nodeTime(by: string, series: string): string {
  return `sum_over_time(max ${by} (${series})[$__range:$__interval]) * $__interval_ms / 1000`;
}

const exceptions = list({
  title: "Accepted exceptions",
  description: "The gaps that an `ignore` rule accepted in this range, why, and until which day.",
  labels: ["cluster", "reason", "because", "until"],
  values: [
    {
      name: "node-hours",
      expr: (by) => `${nodeTime(by, metric("nodemuster_daemonset_ignored_info"))} / 3600`,
      look: [...columns.width(120), { id: "decimals", value: 1 }],
    },
  ],
  none: ["No accepted gaps", anyRecord],
});

const gapSeries = metric("nodemuster_daemon_gap_start_time_seconds", 'state!="at-risk"');
const gaps = list({
  title: "Gaps that nobody accepted",
  description: `The ${maxGaps} nodes that went without it for longest, also those that no longer exist.`,
  labels: ["cluster", "node", "reason", "taints"],
  values: [
    {
      name: "for",
      expr: (by) => `topk(${maxGaps}, ${nodeTime(by, `(${gapSeries} >= bool 0)`)})`,
      look: columns.duration,
    },
  ],
  none: ["No gaps", anyRecord],
  // The node view shows one cluster, and a link cannot name the row's under every `clusterLabel`.
  looks: { node: columns.width(330) },
});

const overTime = panels.counts(
  "Nodes over time",
  "The nodes that should run it, in all chosen clusters. The graph has a hole where nothing was known.",
  {
    ready: `sum(${nodes("ready")})`,
    accepted: `sum(${nodes("accepted")})`,
    "not ready": `sum(${nodes("expected")}) - sum(${nodes("ready")}) - sum(${nodes("accepted")})`,
  },
  { ready: "green", accepted: "#6e7b8b", "not ready": "red" },
);

const recorded = `daemonset:nodemuster_nodes:expected{${inClusters}`;

export const coverage: Dashboard = board(
  "Coverage",
  queryVariable("clusters", clusterChoices).multi(true).includeAll(true).allValue(".*"),
)
  .description("For an audit: how much of the nodes' time one daemon covered, and the exceptions.")
  .time({ from: "now-30d", to: "now" })
  .refresh("")
  .withVariable(queryVariable("namespace", `label_values(${recorded}},ds_namespace)`))
  .withVariable(queryVariable("daemonset", `label_values(${recorded}, ds_namespace="$namespace"},daemonset)`))
  .withPanel(
    figure(
      "Covered",
      "Node-time with a ready pod, of all that should have one. An accepted gap is not covered.",
      shareOf("ready"),
    ),
  )
  .withPanel(figure("Accepted", "Node-time in gaps that an `ignore` rule accepted.", shareOf("accepted")))
  .withPanel(
    figure(
      "Gaps",
      "Node-time in other gaps. A pod that is at risk counts here and as covered.",
      shareOf("gap"),
    ).thresholds(panels.thresholds("text", [0, "green"], [Number.EPSILON, "red"])),
  )
  .withPanel(
    figure(
      "Observed",
      "How much of the range the other figures rest on, in the cluster that was watched least. The rest is unknown.",
      `min(${observed})`,
    ).thresholds(panels.thresholds("text", [0, "orange"], [0.99, "green"])),
  )
  .withPanel(byCluster.span(15))
  .withPanel(overTime.span(9))
  .withPanel(exceptions.interval("1m").maxDataPoints(10000).height(6))
  .withPanel(gaps.interval("1m").maxDataPoints(10000).height(10))
  .build();
