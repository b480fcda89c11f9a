// Queries that both dashboards build on. They read the raw series, so they need no recording rule.

/** One metric in the chosen cluster. Where no such label exists `$cluster` is empty, and still matches. */
export function metric(name: string, ...matchers: string[]): string {
  return `${name}{${['cluster="$cluster"', ...matchers].join(", ")}}`;
}

/** The series of `expr` whose target also exports `witness`. */
export function fromTargetsWith(expr: string, witness: string): string {
  return `(${expr} and on (job, instance, pod) ${witness})`;
}

export const synced = metric("nodemuster_synced");

/** Leaves out sources whose view is stale: what they call healthy is unknown. */
export function current(expr: string): string {
  return fromTargetsWith(expr, `${synced} == 1`);
}

export function from(component: "agent" | "cluster", expr: string): string {
  return fromTargetsWith(expr, metric("nodemuster_build_info", `component="${component}"`));
}

export function condition(...matchers: string[]): string {
  return metric("nodemuster_node_condition", ...matchers);
}

/** Start times, with what two sources both export counted once. */
export function gaps(...matchers: string[]): string {
  const series = metric("nodemuster_daemon_gap_start_time_seconds", ...matchers);
  const distinct = `min by (node, ds_namespace, daemonset, state, reason, taints) (${series})`;
  return `bottomk by (node, ds_namespace, daemonset) (1, ${distinct})`;
}

/** 1 or 0 for each daemon that a current agent wants on its node. */
export function readiness(...matchers: string[]): string {
  return `max by (node, ds_namespace, daemonset) ${current(metric("nodemuster_daemon_ready", ...matchers))}`;
}

/** Adds the label `daemon`, as NAMESPACE/NAME. */
export function named(expr: string): string {
  return `label_join(${expr}, "daemon", "/", "ds_namespace", "daemonset")`;
}

/** A count that is 0 only while `witness` exists. Without it, finding nothing proves nothing. */
export function countOrZero(expr: string, witness: string): string {
  return `count(${expr}) or 0 * count(${witness})`;
}

/** A state that is drawn as a colour. */
export interface Status {
  code: number;
  text: string;
  color: string;
}

/** One series for each value of `labels`, holding the code of the first case that has it. */
export function coded(labels: string, cases: [Status, string][]): string {
  return cases.map(([{ code }, expr]) => `group by (${labels}) (${expr}) * ${code}`).join(" or ");
}

export const daemonStatus = {
  ready: { code: 0, text: "ready", color: "green" },
  settling: { code: 1, text: "settling", color: "blue" },
  atRisk: { code: 2, text: "at-risk", color: "yellow" },
  unready: { code: 3, text: "unready", color: "orange" },
  missing: { code: 4, text: "missing", color: "red" },
} satisfies Record<string, Status>;

/** The status of each wanted daemon, by `node` and `daemon`. */
export function daemonStatuses(...matchers: string[]): string {
  const inState = (state: string) =>
    metric("nodemuster_daemon_gap_start_time_seconds", `state="${state}"`, ...matchers);
  const statuses = coded("node, ds_namespace, daemonset", [
    [daemonStatus.missing, inState("missing")],
    [daemonStatus.unready, inState("unready")],
    [daemonStatus.atRisk, inState("at-risk")],
  ]);
  // Ready is 1 and has the code 0; not ready, and no gap, is settling.
  return `max by (node, daemon) (${named(`${statuses} or 1 - ${readiness(...matchers)}`)})`;
}

export const agentStatus = {
  reporting: { code: 0, text: "reporting", color: "green" },
  absent: { code: 1, text: "no agent", color: "red" },
  stale: { code: 2, text: "stale", color: "orange" },
  lost: { code: 3, text: "node lost", color: "purple" },
} satisfies Record<string, Status>;

/** Whether each node's agent reports. Only `nodemuster cluster` knows of nodes that have none. */
export function agentStatuses(...matchers: string[]): string {
  return coded("node", [
    [agentStatus.lost, current(condition('ready="unknown"', ...matchers))],
    [agentStatus.reporting, current(from("agent", condition(...matchers)))],
    [agentStatus.stale, from("agent", condition(...matchers))],
    [agentStatus.absent, condition(...matchers)],
  ]);
}
