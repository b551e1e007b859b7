import assert from "node:assert/strict";
import {
  button,
  change,
  dialog,
  fill,
  reads,
  row,
  sees,
  slowDoubleClick,
  submit,
  suite,
  visit,
} from "./browser.js";
import { eventually } from "./processes.js";

const CARD = "4111-1111";

const ship = (broker, id, count = 1) =>
  broker.post("Parcels", "parcels.Parcels/Ship", { id, card: CARD, count });
const approve = (broker, parcel, verdict) =>
  broker.post("Parcels", "parcels.Parcels/Approve", { parcel, verdict });

const step = (page, hasText) => page.locator(".timeline li", { hasText });
const notices = (page) => page.getByRole("log", { name: "Notices" });

/** Waits until the key's latest run meets the condition, and gives it. */
function runOf(broker, key, condition = ({ status }) => status === "charged") {
  return eventually(async () => {
    const response = await fetch(
      `${broker.url}/api/v1/workflows/show/Parcels?key=${encodeURIComponent(key)}`,
    );
    const run = await response.json();
    assert.ok(response.ok && condition(run), JSON.stringify(run));
    return run;
  });
}

const isIn = (wanted) => (run) => run.state === wanted;
const signalsOf = ({ journal }) => journal.filter(({ kind }) => kind === "signal").length;

async function shop(site) {
  const broker = await site.broker("shop");
  await broker.host("Worker", "e2e_worker");
  return { broker, service: await broker.host("Parcels", "parcels_service") };
}

suite("Workflows", {
  async "follows a run from its call to its result, says what it waits for, and signals it once"({
    site,
    open,
  }) {
    const { broker } = await shop(site);
    await broker.run(["queue", "pause", "Worker"]);
    const key = "<b>p&7</b> ü";
    const page = await open(broker, `search/${await ship(broker, key)}`);
    await page.getByRole("link", { name: "Show the run" }).click();
    await page.getByRole("heading", { name: key }).waitFor();
    await sees(step(page, "Call SquareLater on Worker"), "Open");
    await sees(page.getByRole("region", { name: "Waits for" }), "paused");

    await broker.run(["queue", "resume", "Worker"]);
    await sees(page.getByRole("region", { name: "Waits for" }), "Approve");
    await sees(step(page, "Call SquareLater on Worker"), "Done");
    await step(page, "Start Ship").getByText("Payload").click();
    await sees(step(page, "Start Ship"), '"card": "***"');
    await step(page, "Run “charge”").getByText("Result").click();
    await sees(step(page, "Run “charge”"), '"card": "***"');

    // The broker takes the signal, and its answer is lost.
    await page.route("**/workflows/change/**", (route) => route.fetch().then(() => route.abort()), {
      times: 1,
    });
    await submit(page, "Signal", "Send", { Payload: '{"verdict": "later"}' });
    await sees(dialog(page), "The change may have been made");
    await button(dialog(page), "Send").click();
    await sees(notices(page), "Skipped 1");

    await button(page, "Signal").click();
    assert.deepEqual(JSON.parse(await dialog(page).getByLabel("Payload").inputValue()), { verdict: "" });
    await fill(dialog(page), { Payload: '{"verdict": "yes"}' });
    await button(dialog(page), "Send").dblclick();
    await sees(page.getByRole("region", { name: "Result" }), '"verdict": "yes"');
    assert.equal(signalsOf(await runOf(broker, key, isIn("completed"))), 2);
    await reads(page.locator("main button"), []);
    assert.ok(!(await page.content()).includes(CARD));
  },

  async "cancels the chosen runs, also after a restart, but no later run of a key"({ site, open }) {
    const { broker } = await shop(site);
    for (const key of ["a-1", "a-2", "a-3", "b-1"]) {
      await ship(broker, key);
      await runOf(broker, key);
    }
    const page = await open(broker, "workflows");
    await page.getByRole("link", { name: "Parcels" }).click();
    await sees(row(page, "b-1"), /Waits for .*Approve/);
    await fill(page, { "Key, or its start": "a-" });
    await button(page, "Filter").click();
    await reads(page.locator("tbody a"), ["a-1", "a-2", "a-3"]);
    await button(page, "Choose all that match").click();
    await sees(page, "3 chosen");

    await approve(broker, "a-1", "again");
    await runOf(broker, "a-1", ({ restarts }) => restarts === 1);
    await approve(broker, "a-2", "yes");
    await runOf(broker, "a-2", isIn("completed"));
    await ship(broker, "a-2");
    await runOf(broker, "a-2", isIn("running"));
    await change(page, "Cancel run", "Cancel run", { Reason: "the sale is off" });
    await sees(notices(page), "Asked to cancel 2 runs. Skipped 1. a-2");
    for (const key of ["a-1", "a-3"]) await runOf(broker, key, isIn("cancelled"));
    for (const key of ["a-2", "b-1"]) assert.equal((await runOf(broker, key)).cancel_requested, false);

    await page.getByLabel("State").selectOption("cancelled");
    await button(page, "Filter").click();
    await reads(page.locator("tbody a"), ["a-1", "a-3"]);
    await sees(row(page, "a-3"), "the sale is off");
  },

  async "says why a run is held, pages through its journal, and resumes and terminates it"({ site, open }) {
    const { broker, service } = await shop(site);
    await ship(broker, "p-1", 110);
    await runOf(broker, "p-1");
    await service.stop();
    const page = await open(broker, "workflows/Parcels?key=p-1");
    await sees(page, "It cannot take a turn now");
    site.start("parcels_service", ["--broker", broker.address], { PARCELS_CHANGED: "1" });
    await approve(broker, "p-1", "yes");
    await sees(page.getByRole("alert"), /charge.*bill|bill.*charge/);
    await sees(page.getByRole("navigation", { name: "Pages" }), "1 held");

    await step(page, "Wait for Approve").waitFor();
    assert.equal(await step(page, "Start Ship").count(), 0);
    await button(page, "Earlier").click();
    await step(page, "Start Ship").waitFor();
    await change(page, "Resume", "Resume");
    await sees(notices(page), "Resumed 1 run.");

    await runOf(broker, "p-1", isIn("held"));
    await visit(page, "Workflows");
    await page.getByRole("link", { name: "Parcels" }).click();
    await change(page, "Resume all", "Resume all");
    await page.getByLabel("Choose p-1").check();
    await slowDoubleClick(button(page, "Terminate"), () => dialog(page).waitFor());
    assert.notEqual((await runOf(broker, "p-1")).state, "terminated");
    await button(dialog(page), "Terminate").click();
    await sees(row(page, "p-1"), "Terminated");
  },
});
