// Reads a list of pictures as JSON, draws each in headless Chromium, and fails on what is cut off.

import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { DataFrame } from "@grafana/data";
import { type Browser, chromium, type Route } from "playwright-core";
import { framesOf, type View } from "../../generator/src/grafana/frames";
import { faultsOfPage } from "./inspect";

interface Picture {
  file: string;
  view: View;
}

const width = 1440;
/** A row of Grafana's grid, with its gap. */
const rowHeight = 38;
const icons = join(__dirname, "../node_modules/@grafana/ui/dist/public/img/icons");
const html = `<!doctype html><meta charset=utf-8><link rel=stylesheet href=/page.css>
<style>main { display: flex; box-sizing: border-box; width: 100%; padding: 16px }</style>
<script>process = { env: {} }; grafanaBootData = { settings: {}, user: { theme: "dark" }, navTree: [], assets: {} }</script>
<body><script src=/page.js></script>`;

/** Answers every request of the page from files, so that none leaves the browser. */
function serve(route: Route): Promise<void> {
  const { pathname } = new URL(route.request().url());
  if (pathname === "/") return route.fulfill({ contentType: "text/html", body: html });
  const [, icon] = pathname.split("/icons/");
  const path = icon ? join(icons, icon) : join(__dirname, pathname);
  return route.fulfill(existsSync(path) ? { path } : { status: 404 });
}

async function draw(browser: Browser, { file, view }: Picture): Promise<string[]> {
  const { panels } = view.dashboard;
  const frames: DataFrame[][] = [];
  for (const panel of panels) frames.push(await framesOf(panel, view));

  const height = 24 + rowHeight * Math.max(...panels.map(({ gridPos: { y, h } }) => y + h));
  const page = await browser.newPage({ viewport: { width, height } });
  page.setDefaultTimeout(180_000);
  const errors: string[] = [];
  page.on("pageerror", (error) => errors.push(error.message));
  await page.route("**", serve);
  await page.addInitScript(`window.drawing = ${JSON.stringify({ view, frames })}`);
  await page.goto("http://localhost/");

  // Else an empty page would have nothing cut off.
  const tables = panels.filter(
    ({ type }, index) => type === "table" && frames[index]?.some(({ length }) => length > 0),
  );
  await page.waitForFunction(
    ([titles, grids]) =>
      document.querySelectorAll("section h2").length === titles &&
      document.querySelectorAll("[role=grid]:has([role=gridcell])").length === grids,
    [panels.length, tables.length],
  );
  // Icons and graphs arrive later, and give no sign of it.
  await page.waitForTimeout(1500);
  await page.screenshot({ path: file });
  const faults = await page.evaluate(faultsOfPage);
  await page.close();
  return [...errors, ...faults];
}

async function main(): Promise<void> {
  const pictures: Picture[] = JSON.parse(readFileSync(0, "utf8"));
  const program = execFileSync("which", [process.env.CHROMIUM ?? "chromium"], { encoding: "utf8" }).trim();
  const args = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"];
  const browser = await chromium.launch({ executablePath: program, args });
  try {
    for (const picture of pictures) {
      const faults = await draw(browser, picture);
      console.log([picture.file, ...faults].join("\n  FAULT "));
      if (faults.length > 0) process.exitCode = 1;
    }
  } finally {
    await browser.close();
  }
}

main().catch((error: unknown) => {
  console.error(error);
  process.exitCode = 1;
});
