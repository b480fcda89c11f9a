// Panels that more than one view has.

import * as columns from "./columns";
import * as panels from "./panels";
import * as q from "./promql";
import { list } from "./tables";

export function viewFigure(title: string, description: string, witness: string) {
  return panels
    .count(title, description, q.viewStatusOf(witness))
    .mappings(panels.mappings(q.viewStatus))
    .thresholds(panels.thresholds("red"))
    .noValue("not scraped");
}

export const results = viewFigure(
  "Results",
  "Whether nodemuster's view of the cluster is current. While it is stale, the last results are still shown, and marked.",
  q.synced,
);

/** `narrow` picks among the gaps. Without `witness`, to find none proves nothing. */
export function gapsOverTime(narrow: (series: string) => string, witness: string) {
  const gaps = `label_replace(${narrow(q.gaps())}, "reason", "stale", "results", "stale")`;
  const zero = q.labelled(`0 * group(${witness})`, "reason", "no gaps");
  return panels
    .counts(
      "Gaps over time",
      "Open gaps by reason. The graph has a hole where nothing was known.",
      { "{{reason}}": `count by (reason) (${gaps}) or on () ${zero}` },
      { "no gaps": "green", stale: "purple", UntoleratedTaint: "yellow", CrashLoop: "red" },
    )
    .overrideByName("no gaps", [
      { id: "custom.stacking", value: { mode: "none" } },
      { id: "custom.lineWidth", value: 2 },
    ]);
}

export function acceptedGaps(excuses: string, labels: columns.Label[]) {
  return list({
    title: "Accepted gaps",
    description: "What the `ignore` rules accept, why, and until which day. Needs `nodemuster cluster`.",
    labels: [...labels, "reason", "because", "until", "results"],
    values: [{ name: "nodes", expr: (by) => `sum ${by} (${excuses})`, look: columns.number }],
    none: ["No accepted gaps", q.currentCluster],
  }).height(6);
}
