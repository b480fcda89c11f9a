// Writes dashboards/*.json. With --check it writes nothing, and fails if they would change.

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fleet } from "./fleet";
import { node } from "./node";
import { schemaFaults } from "./schema";

const checkOnly = process.argv.includes("--check");

// Defaults that the SDK fills in and Grafana's schema does not have.
const strays = new Set(["auto", "auto_count", "auto_min", "footer"]);
const withoutStrays = (key: string, value: unknown) => (strays.has(key) ? undefined : value);

for (const dashboard of [fleet, node]) {
  // Grafana's links to a panel go by its id.
  const panels = dashboard.panels?.map((panel, index) => ({ ...panel, id: index + 1 }));
  const json = `${JSON.stringify({ ...dashboard, panels }, withoutStrays, 2)}\n`;
  const file = `${dashboard.uid}.json`;
  const path = join(__dirname, "../..", file);

  const faults = schemaFaults(json);
  if (checkOnly && !(existsSync(path) && readFileSync(path, "utf8") === json)) {
    faults.push("differs from what the generator writes; run `make dashboards`");
  }
  for (const fault of faults) {
    console.error(`dashboards/${file}: ${fault}`);
    process.exitCode = 1;
  }
  if (!checkOnly && faults.length === 0) {
    writeFileSync(path, json);
  }
}
