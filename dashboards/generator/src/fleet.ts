import { TableCellDisplayMode } from "@grafana/grafana-foundation-sdk/common";
import type { Dashboard } from "@grafana/grafana-foundation-sdk/dashboard";
import * as panels from "./panels";
import * as q from "./promql";

const matrixNodes = 40;
const matrixDaemons = 12;

const gaps = q.gaps();
const anySource = `${q.synced} == 1`;
const silentNodes = `(${q.agentStatuses()}) > ${q.agentStatus.reporting.code}`;
const helpers = `min by (helper_namespace, kind, name, taints) (${q.metric("nodemuster_helper_unplaceable_start_time_seconds")})`;

/** Nodes for each daemon. `nodemuster cluster` also counts nodes with no agent, so its figure comes first. */
function nodes(which: "wanted" | "ready"): string {
  const summary = q.current(q.metric(`nodemuster_daemonset_nodes_${which}`));
  const fromAgents = `${which === "ready" ? "sum" : "count"} by (ds_namespace, daemonset) (${q.readiness()})`;
  return `max by (daemon) (${q.named(`max by (ds_namespace, daemonset) ${summary} or ${fromAgents}`)})`;
}

const coverage = panels
  .figure("Coverage", `sum(${nodes("ready")}) / sum(${nodes("wanted")})`)
  .description("Daemons that are ready, of all that the nodes should run. A rollout lowers it without a gap.")
  .unit("percentunit")
  .decimals(2)
  .thresholds(panels.thresholds("text", [0, "red"], [0.95, "yellow"], [1, "green"]));

const brokenRules = panels
  .figure("Config rules to review", `sum(min by (status) ${q.current(q.metric("nodemuster_config_rules"))})`)
  .description("Rules that have expired or match nothing. `nodemuster check` names them.")
  .thresholds(panels.thresholds("text", [0, "green"], [1, "yellow"]));

const cause = ["daemon", "state", "reason", "taints"];
const gapsByCause = panels
  .list("Open gaps by cause and age", cause, {
    nodes: `count by (${cause.join(", ")}) (${q.named(gaps)})`,
    oldest: `time() - min by (${cause.join(", ")}) (${q.named(gaps)})`,
  })
  .overrideByName("oldest", panels.seconds)
  .sortBy(panels.sortedBy("nodes", "descending"));

const matrix = panels
  .rawTable(
    "Nodes by daemons",
    `${q.daemonStatuses()} and on (node) topk(${matrixNodes}, count by (node) (${gaps}))` +
      ` and on (daemon) topk(${matrixDaemons}, count by (daemon) (${q.named(gaps)}))`,
  )
  .description(
    `The ${matrixNodes} nodes and ${matrixDaemons} daemons with the most gaps. ` +
      "A cell is empty where the daemon is not wanted, or the node has no agent to say so.",
  )
  .withTransformation({
    id: "groupingToMatrix",
    options: { rowField: "node", columnField: "daemon", valueField: "Value", emptyValue: "null" },
  })
  .mappings(panels.mappings(q.daemonStatus))
  .thresholds(panels.thresholds("transparent"))
  .cellOptions({ type: TableCellDisplayMode.ColorBackground })
  .overrideByName("node\\daemon", [
    ...panels.linksToNode,
    { id: "mappings", value: [] },
    { id: "custom.cellOptions", value: { type: TableCellDisplayMode.Auto } },
  ])
  .height(14);

const coverageByDaemon = panels
  .list("Coverage by daemon", ["daemon"], {
    wanted: nodes("wanted"),
    "not ready": `${nodes("wanted")} - ${nodes("ready")}`,
  })
  .sortBy(panels.sortedBy("not ready", "descending"));

const notReporting = panels
  .list("Nodes not reporting", ["node"], { why: silentNodes })
  .description("Only `nodemuster cluster` knows of lost nodes and of nodes with no agent.")
  .overrideByName("why", panels.coloured(q.agentStatus))
  .overrideByName("node", panels.linksToNode);

const stranded = panels
  .list("Stranded helpers", ["helper_namespace", "kind", "name", "taints"], { age: `time() - ${helpers}` })
  .description("Jobs and deployer pods that taints keep off every node. Needs `nodemuster cluster`.")
  .overrideByName("age", panels.seconds)
  .sortBy(panels.sortedBy("age", "descending"));

export const fleet: Dashboard = panels
  .board(panels.fleetUid, "nodemuster / Fleet")
  .description("Which platform daemons are missing from which nodes, and why.")
  .withPanel(coverage.span(4))
  .withPanel(panels.figure("Open gaps", q.countOrZero(gaps, anySource)).span(4))
  .withPanel(panels.figure("Nodes with a gap", q.countOrZero(`group by (node) (${gaps})`, anySource)).span(4))
  .withPanel(panels.figure("Not reporting", q.countOrZero(silentNodes, anySource)).span(4))
  .withPanel(panels.figure("Helpers stranded", q.countOrZero(helpers, q.from("cluster", anySource))).span(4))
  .withPanel(brokenRules.span(4))
  .withPanel(gapsByCause.span(16))
  .withPanel(panels.graph("Gaps over time", `count by (reason) (${gaps})`, "{{reason}}").decimals(0).span(8))
  .withPanel(matrix.span(24))
  .withPanel(coverageByDaemon.span(8))
  .withPanel(notReporting.span(6))
  .withPanel(stranded.span(10))
  .build();
