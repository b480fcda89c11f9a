import {
  type Dashboard,
  DashboardLinkBuilder,
  DashboardLinkType,
} from "@grafana/grafana-foundation-sdk/dashboard";
import * as panels from "./panels";
import * as q from "./promql";

const here = 'node="$node"';

const nodeStatus = {
  ready: { code: 0, text: "Ready", color: "green" },
  notReady: { code: 1, text: "NotReady", color: "red" },
  lost: { code: 2, text: "lost", color: "purple" },
} satisfies Record<string, q.Status>;

const nodeStatuses = q.coded("node", [
  [nodeStatus.lost, q.current(q.condition(here, 'ready="unknown"'))],
  [nodeStatus.notReady, q.current(q.condition(here, 'ready="false"'))],
  [nodeStatus.ready, q.current(q.condition(here, 'ready="true"'))],
]);

/** `expr` for this node's agent alone. */
function ofAgent(expr: string): string {
  return `max${q.fromTargetsWith(expr, q.from("agent", q.condition(here)))}`;
}

function rate(counter: string): string {
  return `rate(${q.metric(counter)}[$__rate_interval])`;
}

const gapColumns = ["daemon", "state", "reason", "taints"];
const openGaps = panels
  .list("Open gaps", gapColumns, {
    age: `time() - min by (${gapColumns.join(", ")}) (${q.named(q.gaps(here))})`,
  })
  .description("`nodemuster explain DAEMON --node NODE` shows every step of a verdict, and the fix.")
  .overrideByName("age", panels.seconds)
  .sortBy(panels.sortedBy("age", "descending"));

const daemons = panels
  .timeline("Daemons", q.daemonStatuses(here), "{{daemon}}", q.daemonStatus)
  .description("While the agent does not report, only gaps are drawn.");

const backToFleet = new DashboardLinkBuilder("Fleet")
  .type(DashboardLinkType.Link)
  .url(`/d/${panels.fleetUid}`)
  .includeVars(true)
  .keepTime(true);

export const node: Dashboard = panels
  .board(panels.nodeUid, "nodemuster / Node")
  .description("One node's platform daemons over time.")
  .withVariable(panels.labelVariable("node", q.condition()))
  .link(backToFleet)
  .withPanel(openGaps.height(6).span(24))
  .withPanel(panels.timeline("Node", nodeStatuses, "node", nodeStatus).height(3).span(24))
  .withPanel(panels.timeline("Agent", q.agentStatuses(here), "agent", q.agentStatus).height(3).span(24))
  .withPanel(daemons.height(14).span(24))
  .withPanel(
    panels
      .graph("Agent memory", ofAgent(q.metric("process_resident_memory_bytes")), "resident")
      .unit("bytes")
      .span(8),
  )
  .withPanel(
    panels
      .graph("Agent CPU", ofAgent(rate("process_cpu_seconds_total")), "of one core")
      .unit("percentunit")
      .span(8),
  )
  .withPanel(
    panels
      .graph("Agent API failures", ofAgent(rate("nodemuster_api_failures_total")), "failures")
      .unit("reqps")
      .span(8),
  )
  .build();
