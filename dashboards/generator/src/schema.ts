// Checks a dashboard against the types that Grafana itself is built with, turned into JSON Schemas.

import { join } from "node:path";
import type { Dashboard } from "@grafana/grafana-foundation-sdk/dashboard";
import Ajv, { type ValidateFunction } from "ajv";
import { createGenerator } from "ts-json-schema-generator";

const types = join(__dirname, "../node_modules/@grafana/schema/dist/types/raw");
const ajv = new Ajv({ strict: false, validateFormats: false });
const validators = new Map<string, ValidateFunction>();

function faultsOf(value: unknown, folder: string, type: string, where: string): string[] {
  const path = join(types, folder, "x/types.gen.d.ts");
  const validate =
    validators.get(path) ?? ajv.compile(createGenerator({ path, skipTypeCheck: true }).createSchema(type));
  validators.set(path, validate);
  validate(value);
  return (validate.errors ?? []).map(
    (error) => `${where}${error.instancePath} ${error.message} ${JSON.stringify(error.params)}`,
  );
}

export function schemaFaults(json: string): string[] {
  const dashboard: Dashboard = JSON.parse(json);
  const ofOptions = (dashboard.panels ?? []).flatMap((panel) => {
    const folder = `composable/${panel.type.replace("-", "")}/panelcfg`;
    return "options" in panel ? faultsOf(panel.options, folder, "Options", `${panel.title}: options`) : [];
  });
  return [...faultsOf(dashboard, "dashboard", "Dashboard", "dashboard"), ...ofOptions];
}
