import type { Dashboard } from "@grafana/grafana-foundation-sdk/dashboard";
import { board } from "./board";
import * as columns from "./columns";
import { pagingCount, pagingNow } from "./paging";
import * as panels from "./panels";
import * as q from "./promql";
import { acceptedGaps, gapsOverTime, results } from "./shared";
import { age, howMany, list, matrix } from "./tables";

const maxPools = 8;
const maxNodes = 100;

const gaps = q.gaps();
const vital = `(${q.gapSeries('critical="true"')} or ${q.gapSeries('required="true"')})`;
const vitalGaps = `(${gaps} and on (${q.pair}) ${vital})`;

const coverage = panels
  .figure(
    "Coverage",
    "Daemons that are ready, of all that the nodes should run, accepted gaps aside. A rollout lowers it without a gap.",
    `sum(${q.nodes("ready")}) / sum(${q.nodes("wanted")})`,
  )
  .unit("percentunit")
  .decimals(2)
  .thresholds(panels.thresholds("text", [0, "red"], [0.95, "yellow"], [1, "green"]));

/** What a cell says where it counts no gap. */
const cellStatus = {
  stale: { ...q.daemonStatus.stale, code: -1, color: "dark-purple" },
  settling: { ...q.daemonStatus.settling, code: -2, color: "dark-blue" },
  accepted: { ...q.daemonStatus.accepted, code: -3 },
  ready: { ...q.daemonStatus.ready, code: -4, color: "dark-green" },
};

function cells(): string {
  const cell = "ds_namespace, daemonset, pool";
  const ready = q.metric("nodemuster_daemon_ready");
  const lost = q.current(q.condition('ready="unknown"'));
  const frozen = `(${ready} or ${q.gapSeries()} or ${q.metric("nodemuster_daemon_ignored")}) unless on (job, instance, pod) ${q.anyCurrent}`;
  const open = `group by (${q.pair}) ${q.current(q.gapSeries())}`;
  const statuses = q.coded(cell, [
    [cellStatus.stale, q.pooled(`(${frozen} unless on (node) ${lost})`)],
    [cellStatus.settling, q.pooled(`(${q.current(ready)} == 0)`)],
    [cellStatus.accepted, q.pooled(q.accepted())],
    [cellStatus.ready, q.pooled(q.current(ready))],
  ]);
  // Each gap outweighs any number of nodes.
  const weights = `count by (pool) (${q.pooled(gaps)}) * 1e6 or count by (pool) (${q.pooled(q.condition())})`;
  const shown = `(count by (${cell}) (${q.pooled(open)}) or ${statuses}) and on (pool) topk(${maxPools}, ${weights})`;
  return `max by (daemon, pool) (${q.named(shown)})`;
}

const daemonsByPools = matrix(
  "Daemons by pools",
  `Nodes with a gap, in the ${maxPools} pools that have the most gaps, or else the most nodes. ` +
    "A cell is empty where the daemon is not wanted, or no agent is there to say so.",
  cells(),
  [...columns.status(cellStatus), ...columns.coloredCell, ...columns.steps("transparent", [1, "dark-red"])],
);

const distinct = (label: string, name: string, series: string, look = columns.number) => ({
  name,
  expr: (by: string) => `count ${by} (group ${by.replace("(", `(${label},`)} (${series}))`,
  look,
});

const gapsByCause = list({
  title: "Gaps by cause",
  description:
    "One row for each cause, however many daemons it hits. `critical` counts those that are critical or required.",
  labels: ["reason", "taints", "state", "results"],
  looks: { taints: [] },
  values: [
    distinct("node", "nodes", gaps),
    distinct("daemon", "daemons", q.named(gaps)),
    distinct("daemon", "critical", q.named(vitalGaps), columns.alarming),
    age("oldest", gaps),
  ],
  sortBy: "critical",
  none: ["No gaps", q.anyCurrent],
});

const worst = `topk(${maxNodes}, count by (node) (${vitalGaps}) * 1e6 or count by (node) (${gaps}))`;
const onWorstNodes = (series: string) => q.pooled(`(${series} and on (node) ${worst})`);
const nodesWithGaps = list({
  title: "Nodes with gaps",
  description: `The ${maxNodes} nodes with the most gaps. Those that lack a critical or required daemon come first.`,
  labels: ["node", "pool", "results"],
  values: [
    howMany("gaps", onWorstNodes(gaps)),
    howMany("critical", onWorstNodes(vitalGaps), columns.alarming),
  ],
  sortBy: "critical",
  none: ["No gaps", q.anyCurrent],
});

function nodeless(): string {
  const workload = (metric: string, state: string) => {
    const series = q.marked(q.metric(metric), "helper_namespace, kind, name");
    return q.labelled(`label_join(${series}, "workload", "/", "helper_namespace", "name")`, "state", state);
  };
  const pools = q.marked(q.metric("nodemuster_pool_gap_start_time_seconds"), "pool, ds_namespace, daemonset");
  const daemons = `label_join(${pools}, "workload", "/", "ds_namespace", "daemonset")`;
  return [
    workload("nodemuster_helper_unplaceable_start_time_seconds", "unplaceable"),
    q.labelled(workload("nodemuster_deployment_at_risk_start_time_seconds", "at-risk"), "kind", "Deployment"),
    q.labelled(q.labelled(daemons, "state", "at-risk"), "kind", "DaemonSet"),
  ].join(" or ");
}

const withoutNode = list({
  title: "Helpers, Deployments and pool definitions",
  description:
    "What taints keep off every node, and the daemons that a pool's next node would lack. Needs `nodemuster cluster`.",
  labels: ["kind", "workload", "pool", "state", "taints", "results"],
  values: [age("age", nodeless())],
  none: ["No gaps", q.currentCluster],
});

export const fleet: Dashboard = board("Fleet")
  .description("What is paging, and which platform daemons are missing from which pools.")
  .withPanel(pagingCount)
  .withPanel(
    panels.figure("Open gaps", "Each daemon on each node counts once.", q.countOrZero(gaps, q.anyCurrent)),
  )
  .withPanel(coverage)
  .withPanel(
    panels.count(
      "Accepted",
      "Gaps that an `ignore` rule accepts.",
      q.countOrZero(q.accepted(), q.anyCurrent),
    ),
  )
  .withPanel(
    panels.figure(
      "Not reporting",
      "Lost nodes, and nodes with no agent or a stale one. The health view names them.",
      q.countOrZero(q.silentNodes, q.anyCurrent),
    ),
  )
  .withPanel(results)
  .withPanel(pagingNow.height(7))
  .withPanel(daemonsByPools.height(11))
  .withPanel(gapsByCause)
  .withPanel(nodesWithGaps.span(16))
  .withPanel(gapsOverTime((series) => series, q.anyCurrent).span(8))
  .withPanel(withoutNode.height(6))
  .withPanel(acceptedGaps(q.excuses, ["daemon"]))
  .build();
