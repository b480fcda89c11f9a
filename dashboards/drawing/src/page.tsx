// One dashboard, laid out, transformed and interpolated by @grafana/scenes.

import * as data from "@grafana/data";
import * as runtime from "@grafana/runtime";
import * as scenes from "@grafana/scenes";
import { GlobalStyles, ThemeContext } from "@grafana/ui";
import { createRoot } from "react-dom/client";
import { MemoryRouter } from "react-router-dom";
import "uplot/dist/uPlot.min.css";
import type { View } from "../../generator/src/grafana/frames";
import { plugins, property } from "./panels";

declare global {
  interface Window {
    /** Set by draw.ts. `frames` has the answers of each panel, in the dashboard's order. */
    drawing: { view: View; frames: data.DataFrame[][] };
  }
}

/** Does what Grafana's app does at its start. */
function boot(): void {
  data.standardTransformersRegistry.setInit(() => {
    const transformers = new Map(Object.values(data.standardTransformers).map((one) => [one.id, one]));
    return [...transformers.values()].map(
      (one) =>
        ({ id: one.id, name: one.name, transformation: async () => one }) as data.TransformerRegistryItem,
    );
  });
  const standard = "unit min max decimals displayName noValue color thresholds mappings links";
  data.standardFieldConfigEditorRegistry.setInit(() => standard.split(" ").map((id) => property(id)));
  for (const [id, plugin] of Object.entries(plugins)) {
    plugin.meta = { id, info: { version: "13.2.3" } } as data.PanelPluginMeta;
  }
  const plugin = (id: string) => plugins[id] as data.PanelPlugin;
  runtime.setPluginImportUtils({
    importPanelPlugin: async (id) => plugin(id),
    getPanelPluginFromCache: plugin,
  });
  runtime.setAppEvents(new data.EventBusSrv());
}

function sceneOf({ view, frames }: Window["drawing"]): scenes.EmbeddedScene {
  const $timeRange = new scenes.SceneTimeRange({ from: `now-${view.range}s`, to: "now", timeZone: "utc" });
  const children = view.dashboard.panels.map((panel, index) => {
    const { id, type, title, description, options, fieldConfig, transformations = [], gridPos } = panel;
    const answers = {
      state: data.LoadingState.Done,
      series: frames[index] ?? [],
      timeRange: $timeRange.state.value,
    };
    const $data = new scenes.SceneDataTransformer({
      transformations,
      $data: new scenes.SceneDataNode({ data: answers }),
    });
    const body = new scenes.VizPanel({
      key: `panel-${id}`,
      pluginId: type,
      title,
      description,
      options,
      fieldConfig,
      $data,
    });
    return new scenes.SceneGridItem({
      x: gridPos.x,
      y: gridPos.y,
      width: gridPos.w,
      height: gridPos.h,
      body,
    });
  });
  const values = { datasource: "prometheus", runbook: "https://example.com/docs", ...view.variables };
  const variables = Object.entries(values).map(([name, query]) => new scenes.CustomVariable({ name, query }));
  const $variables = new scenes.SceneVariableSet({ variables });
  return new scenes.EmbeddedScene({ $timeRange, $variables, body: new scenes.SceneGridLayout({ children }) });
}

boot();
const scene = sceneOf(window.drawing);
createRoot(document.body.appendChild(document.createElement("main"))).render(
  <MemoryRouter>
    <ThemeContext.Provider value={runtime.config.theme2}>
      <GlobalStyles />
      <scene.Component model={scene} />
    </ThemeContext.Provider>
  </MemoryRouter>,
);
