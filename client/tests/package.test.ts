// Tests the packed tarball by installing it in a new Vite app.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { type RequestListener, createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type TestContext, after, test } from "node:test";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";

import { type Page, chromium } from "playwright-core";
import { type Rolldown, build } from "vite";

import { setting, startBoard } from "../../interop/tests/board.ts";

const root = join(import.meta.dirname, "..");
const app = mkdtempSync(join(tmpdir(), "fresh-app-"));
const installed = join(app, "node_modules/enact-client");
after(() => rmSync(app, { recursive: true }));

async function npm(cwd: string, ...args: string[]): Promise<string> {
  const { stdout } = await promisify(execFile)("npm", args, { cwd }).catch((error) =>
    assert.fail(error.message + error.stdout),
  );
  return stdout.trim();
}

async function serve(listener: RequestListener): Promise<string> {
  const server = createServer(listener).listen(0, "127.0.0.1").unref();
  await once(server, "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Opens a built app, which a board serves in place of its own page. */
async function openAsOwner(t: TestContext, built: string): Promise<Page> {
  const board = await startBoard({ BOARD_PAGE: built });
  const browser = await chromium.launch({ executablePath: setting("CHROMIUM") });
  t.after(() => browser.close());

  const page = await browser.newPage();
  await page.request.post(`${board.url}/login`, { data: { email: "owner@acme.test", password: "password" } });
  await page.goto(board.url);
  return page;
}

// The app uses the versions that this package has locked, so that a new release of a dependency
// cannot fail the test.
const locked = Object.entries(JSON.parse(readFileSync(join(root, "package.json"), "utf8")).devDependencies);
const devDependencies = Object.fromEntries(
  locked.filter(([name]) => !/playwright|lint|prettier|happy|testing/.test(name)),
);
writeFileSync(join(app, "package.json"), JSON.stringify({ name: "fresh-app", type: "module", devDependencies }));
cpSync(join(root, "package-lock.json"), join(app, "package-lock.json"));
cpSync(join(root, "tests/fresh-app"), app, { recursive: true });
cpSync(join(root, "../examples/board/web/src/actions.ts"), join(app, "actions.ts"));
const tarball = await npm(root, "pack", "--silent", "--ignore-scripts", "--pack-destination", app);
await npm(app, "install", "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund", `./${tarball}`);

const guide = ["client.md", "safe-pages.md"]
  .map((it) => readFileSync(join(root, "../docs/guides", it), "utf8"))
  .join("");
const examples = [...guide.matchAll(/^```tsx?\n(.*?)^```/gms)].map(([, code = ""]) => code);

test("the root entry has no dependency, and is under 7 kB gzipped", async (t) => {
  const lib = { entry: join(installed, "dist/index.js"), formats: ["es" as const] };
  const rolldownOptions = { external: /^[^./]/, output: { minify: true } };
  const built = await build({ root: app, logLevel: "silent", build: { lib, rolldownOptions, write: false } });
  const [{ code, imports }] = (built as [Rolldown.RolldownOutput])[0].output;
  const { dependencies } = JSON.parse(readFileSync(join(installed, "package.json"), "utf8"));
  const bytes = gzipSync(code).length;
  t.diagnostic(`${bytes} bytes, minified and gzipped`);
  assert.deepEqual([imports, dependencies], [[], undefined]);
  assert.ok(code.includes("x-xsrf-token") && bytes < 7000, `${bytes} bytes`);
});

test("the app and the manual's examples type-check", async () => {
  assert.ok(examples.length > 0);
  examples.forEach((code, place) => writeFileSync(join(app, `example-${place}.tsx`), code));
  assert.equal(await npm(app, "exec", "--no", "tsc"), "");
});

test("the app works in a browser, and its token follows no redirect to another origin", async (t) => {
  await npm(app, "exec", "--no", "vite", "build");
  const page = await openAsOwner(t, join(app, "dist"));

  const cells = page.locator("td[data-type=integer]");
  await cells.first().waitFor();
  const before = await page.getByRole("table").innerText();
  await page.getByRole("button", { name: "Add" }).click();
  await page.waitForFunction((text) => document.querySelector("table")?.innerText !== text, before);
  await page.getByRole("button", { name: "Chat" }).click();
  await page.getByText("The copilot answered").waitFor();

  const tokens: unknown[] = [];
  const elsewhere = await serve((request, response) => {
    tokens.push(request.headers["x-xsrf-token"]);
    response.writeHead(200, { "access-control-allow-origin": "*", "access-control-allow-headers": "*" }).end("{}");
  });
  // The board's content security policy would block the redirect, so serve the app without one.
  const bare = await serve(({ url = "" }, response) => {
    if (url.startsWith("/moved")) return void response.writeHead(307, { location: elsewhere }).end();
    const [type, file] = url.startsWith("/assets/") ? ["text/javascript", url] : ["text/html", "index.html"];
    response.writeHead(200, { "content-type": type }).end(readFileSync(join(app, "dist", file)));
  });
  await page.goto(bare);
  await page.getByRole("button", { name: "Call a route that has moved" }).click();
  assert.deepEqual([await page.getByRole("alert").innerText(), tokens], ["NetworkError", []]);
});

test("the guide's copilot has under 15 lines, and works in a browser with its own styles", async (t) => {
  const code = examples.find((example) => example.includes("<CopilotPanel")) ?? "";
  assert.ok(code.trim().split("\n").length < 15);

  const site = join(app, "copilot");
  mkdirSync(site);
  writeFileSync(join(site, "main.tsx"), code);
  writeFileSync(
    join(site, "index.html"),
    `<!doctype html><aside id="copilot"></aside><script type="module" src="./main.tsx"></script>`,
  );
  await npm(app, "exec", "--no", "vite", "build", site);

  const page = await openAsOwner(t, join(site, "dist"));
  await page.getByRole("textbox", { name: "Message" }).fill("Delete the newest task");
  await page.getByRole("button", { name: "Send" }).click();
  await page.getByRole("button", { name: "Delete", exact: true }).click();
  await page.locator(".enact-row[data-effect=destructive][data-status=done]").waitFor();

  const background = (): Promise<string> =>
    page.locator(".enact-copilot").evaluate((panel) => getComputedStyle(panel).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  const dark = await background();
  await page.addStyleTag({ content: ":root { --enact-background: rgb(1, 2, 3) }" });
  assert.deepEqual([light, dark, await background()], ["rgb(255, 255, 255)", "rgb(21, 22, 29)", "rgb(1, 2, 3)"]);
});
