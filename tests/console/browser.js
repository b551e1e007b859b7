// Tests that drive the console in the Chromium on PATH.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, delimiter, join } from "node:path";
import { after, before, describe, it } from "node:test";
import { eventually, PATIENCE_MS, Site } from "./processes.js";

// Unlike import, require looks in NODE_PATH, which leads to the build folder.
const { chromium } = createRequire(import.meta.url)("playwright-core");

// The folder that `npm run bundle` writes, to try the console's sources without building the broker again.
const BUNDLE = process.env.WAYBILL_CONSOLE_FILES;

export function launch() {
  const executablePath = process.env.PATH.split(delimiter)
    .map((folder) => join(folder, "chromium"))
    .find(existsSync);
  assert.ok(executablePath, "there is no chromium on PATH");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** Notes what no page may do: throw, break its content security policy, or turn to another origin. */
function watch(page, origin, violations) {
  page.on("pageerror", (error) => violations.push(error.stack));
  page.on(
    "console",
    (message) => /Content Security Policy/i.test(message.text()) && violations.push(message.text()),
  );
  page.on(
    "request",
    (request) => new URL(request.url()).origin !== origin && violations.push(`asked for ${request.url()}`),
  );
}

async function runTest(browser, test) {
  const site = new Site();
  // Chromium cannot be given a test's own authority. tls_test.js checks the certificate apart.
  const context = await browser.newContext({
    viewport: { width: 1280, height: 800 },
    locale: "en-US",
    ignoreHTTPSErrors: true,
  });
  context.setDefaultTimeout(PATIENCE_MS);
  if (BUNDLE)
    await context.route(/\/console\.(js|css)$/, (route) =>
      route.fulfill({ path: join(BUNDLE, basename(route.request().url())) }),
    );
  const violations = [];
  const open = async (broker, place = "") => {
    const page = await context.newPage();
    watch(page, broker.url, violations);
    await page.goto(`${broker.url}/#/${place}`);
    return page;
  };
  try {
    await test({ site, open, context });
  } catch (error) {
    for (const page of context.pages())
      console.error(`${page.url()} shows:\n${await page.innerText("body")}`);
    throw error;
  } finally {
    await context.close();
    await site.close();
    assert.deepEqual(violations, []);
  }
}

/** `tests` maps names to functions. Each gets a `site` for its processes, the browser's `context`, and `open(broker, place)`. */
export function suite(name, tests) {
  describe(name, () => {
    let browser;
    before(async () => (browser = await launch()));
    after(() => browser?.close());
    for (const [title, test] of Object.entries(tests)) it(title, () => runTest(browser, test));
  });
}

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const dialog = (page) => page.getByRole("dialog").last();
export const row = (page, hasText) => page.locator("tbody tr", { hasText });

/** Waits until the text is visible. */
export const sees = (scope, text) => scope.getByText(text).filter({ visible: true }).first().waitFor();

export const visit = (page, name) =>
  page.getByRole("navigation", { name: "Pages" }).getByRole("link", { name }).click();

/** Waits until the elements have exactly these texts. */
export const reads = (elements, texts) =>
  eventually(async () => assert.deepEqual(await elements.allInnerTexts(), texts));

export async function fill(scope, values) {
  for (const [label, value] of Object.entries(values))
    await scope.getByLabel(label, { exact: true }).fill(value);
}

export async function signIn(page, token) {
  await fill(page, { Token: token });
  await button(page, "Sign in").click();
}

/**
 * Two clicks at one spot, which the browser counts as a double click. The page has time between them to put something
 * else there.
 */
export async function slowDoubleClick(target, between) {
  await target.scrollIntoViewIfNeeded();
  const { x, y, width, height } = await target.boundingBox();
  const { mouse } = target.page();
  await mouse.move(x + width / 2, y + height / 2);
  for (const clickCount of [1, 2]) {
    if (clickCount === 2) await between();
    await mouse.down({ clickCount });
    await mouse.up({ clickCount });
  }
}

/** Opens a dialog with one button, fills it in, and submits it with another. */
export async function submit(page, opener, verb, values = {}) {
  await button(page, opener).click();
  await fill(dialog(page), values);
  await button(dialog(page), verb).click();
}

/** As submit(), and waits for the dialog to close, which it does on success. */
export async function change(page, ...steps) {
  await submit(page, ...steps);
  await page.getByRole("dialog").waitFor({ state: "detached" });
}
