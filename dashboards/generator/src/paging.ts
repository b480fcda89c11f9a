// What pages. Only the rules know that, so these read what they record, whatever `severity` is made to say.

import * as panels from "./panels";
import * as q from "./promql";
import { age, howMany, list } from "./tables";

const page = 'severity="page"';
const due = q.metric("pair:nodemuster_gap:due", page);
const pairs = q.named(due);
const open = q.metric("pair:nodemuster_gap:open");
const daemons = [
  q.labelled(`${pairs} and on (${q.pair}) ${open}`, "results", "current"),
  q.labelled(`${pairs} and on (${q.pair}) ${q.gapSeries()}`, "results", "stale"),
  q.labelled(`${pairs} and on (node) ${q.metric("node:nodemuster_verdicts:unknown")}`, "results", "stale"),
  q.labelled(pairs, "results", "closing"),
].join(` or on (${q.pair}) `);

const silence = q.labelled(
  `${q.metric("node:nodemuster_agent:silent_since")} and on (node) ${q.metric("node:nodemuster_agent:overdue", page)}`,
  "workload",
  "nodemuster's agents are silent",
);

const unplaceable = q.marked(
  q.metric("nodemuster_helper_unplaceable_start_time_seconds", 'kind="Deployment"'),
  "helper_namespace, name",
);
const down = `${unplaceable} and on (helper_namespace, name) ${q.metric("deployment:nodemuster_gap:down")}`;
const named = `label_join(${down}, "workload", "/", "helper_namespace", "name")`;
const deployments = q.labelled(named, "reason", "UntoleratedTaint");

const all = `(${daemons}) or ${silence} or ${deployments}`;
const rulesAreCurrent = `${q.metric("install:nodemuster_targets:count")} and on () ${q.anyCurrent}`;

export const pagingCount = panels.figure(
  "Paging",
  "Daemons, Deployments and silences that page. Unknown without the alert rules.",
  q.countOrZero(`group by (daemon, workload) (${all})`, rulesAreCurrent),
);

export const pagingNow = list({
  title: "Paging now",
  description:
    "What pages, and why. A closed gap stays for five minutes, as its alert does. Needs the alert rules, " +
    "and knows nothing of Alertmanager's silences.",
  labels: ["daemon", "workload", "reason", "taints", "results"],
  values: [age("oldest", all), howMany("nodes", `(${daemons}) or ${silence}`)],
  sortBy: "nodes",
  none: ["Nothing is paging", rulesAreCurrent],
});
