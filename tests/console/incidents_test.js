// What an operator does in an incident, in the console alone.
import assert from "node:assert/strict";
import { button, change, dialog, fill, reads, row, sees, submit, suite, visit } from "./browser.js";
import { eventually } from "./processes.js";

const causes = (page) => page.getByRole("region", { name: "Causes" });
const sizes = (page) => causes(page).locator("td strong");
const letters = (page) => page.getByRole("region", { name: "Letters" });

/** Makes `count` dead letters whose errors are `noteOf(number)`. */
async function failMany(broker, count, noteOf) {
  const AT_ONCE = 50;
  for (let first = 0; first < count; first += AT_ONCE) {
    const numbers = Array.from({ length: Math.min(AT_ONCE, count - first) }, (_, index) => first + index);
    await Promise.all(
      numbers.map((number) =>
        broker.post("Worker", "e2e.Worker/Work", { number, action: "FAIL", note: noteOf(number) }),
      ),
    );
  }
}

/** Starts sagas, which stay in their first phase since the saga's service is stopped before they time out. */
async function startSagas(broker, keys) {
  const service = await broker.host("Orders", "order_service", "Orders");
  await eventually(async () => {
    await broker.run(["queue", "resume", "Orders"]);
    await Promise.all(
      keys.map((id) =>
        broker.post("Orders", "sample.Orders/Place", { id, items: { item: "lamp", count: 1 } }),
      ),
    );
    await broker.reaches("Orders", ({ messages, delayed }) => messages === delayed);
    await broker.run(["queue", "pause", "Orders"]);
    await broker.reaches("Orders", ({ running }) => running === 0);
    assert.equal((await broker.run(["state", "list", "Orders"])).length, keys.length);
  });
  return service;
}

suite("Incidents", {
  async "sees the three causes of 3,000 dead letters, repairs one payload and retries one cause"({
    site,
    open,
  }) {
    const broker = await site.broker("shop");
    const worker = await broker.host("Worker", "e2e_worker");
    await failMany(broker, 1500, (number) => `card ${number} was declined`);
    await failMany(broker, 1000, () => "the printer has no paper");
    await failMany(broker, 500, (number) => `no street "Lane ${number}"`);
    await broker.reaches("Worker", ({ dead }) => dead === 3000);

    const page = await open(broker);
    await visit(page, "Dead letters");
    await reads(causes(page).locator("td a"), [
      "FAILED_PRECONDITION: card * was declined",
      "FAILED_PRECONDITION: the printer has no paper",
      'FAILED_PRECONDITION: no street "*"',
    ]);
    await reads(sizes(page), ["1,500", "1,000", "500"]);

    await causes(page).getByRole("link", { name: "no street" }).click();
    await reads(sizes(page), ["500"]);
    await button(row(letters(page), "no street").first(), "e2e.Worker/Work").click();
    await submit(page, "Edit payload", "Save", { Payload: '{"number": "many"}' });
    await sees(dialog(page).getByRole("alert"), "number");
    await fill(dialog(page), { Payload: '{"number": 90210, "note": "Main Street"}' });
    await button(dialog(page), "Save").click();
    await sees(page, "Handled at shop");
    await sees(page.getByRole("region", { name: "Details" }), "Edited");
    await worker.printed(/finished 90210\./);

    // The letters would fail again at once, so their queue is paused.
    await page.goto(`${broker.url}/#/queues/Worker`);
    await button(page, "Pause").click();
    await button(page, "Resume").waitFor();
    await visit(page, "Dead letters");
    await button(page, "Retry all with FAILED_PRECONDITION: the printer has no paper").click();
    await sees(dialog(page), "This affects 1,000 dead letters");
    await button(dialog(page), "Retry").click();
    await sees(page, "Retried 1,000 dead letters.");
    await reads(sizes(page), ["1,500", "499"]);
    const { messages, dead, handled } = await broker.application("Worker");
    assert.deepEqual({ messages, dead, handled }, { messages: 1000, dead: 1999, handled: 1 });
  },

  async "drops the dead letters that match a filter, and none that failed after the question"({
    site,
    open,
  }) {
    const broker = await site.broker("shop");
    await broker.host("Worker", "e2e_worker");
    await failMany(broker, 5, (number) => (number < 3 ? "no paper" : "no ink"));
    await broker.reaches("Worker", ({ dead }) => dead === 5);
    const page = await open(broker, "dead");
    await fill(page, { "Error contains": "PAPER" });
    await page.keyboard.press("Enter");
    await reads(sizes(page), ["3"]);
    await button(page, "Drop matching").click();
    await sees(dialog(page), "This affects 3 dead letters");
    await failMany(broker, 1, () => "no paper");
    await broker.reaches("Worker", ({ dead }) => dead === 6);
    await button(dialog(page), "Drop matching").click();
    await sees(page, "Dropped 3 dead letters.");
    await page.getByRole("link", { name: "Show all causes" }).click();
    await reads(sizes(page), ["2", "1"]);
  },

  async "finds sagas by key and phase, changes several at once, and shows how they ended"({ site, open }) {
    const broker = await site.broker("shop");
    const page = await open(broker, "sagas");
    await sees(page, "No running sagas");
    await startSagas(broker, ["north-1", "north-2", "south-1", "west-1"]);
    await row(page, "RESERVING").first().waitFor();
    const keys = page.locator("tbody .opener");
    const filter = async (values) => {
      await fill(page, values);
      await page.keyboard.press("Enter");
    };

    await filter({ Phase: "CHARGING" });
    await sees(page, "No running saga matches");
    await filter({ "Key, or its start": "north", Phase: "RESERVING" });
    await reads(keys, ["north-1", "north-2"]);
    await button(page, "Choose this page").click();
    await change(page, "Drop", "Drop", { Reason: "test orders" });
    await sees(page, "Dropped 2 sagas.");

    await filter({ "Key, or its start": "", Phase: "" });
    await page.getByLabel("Choose south-1").check();
    await change(page, "Compensate", "Compensate", { Reason: "the warehouse is closed" });
    await sees(page, "Queued the compensation of 1 saga.");
    await page.getByLabel("Choose west-1").check();
    await change(page, "Send an event", "Send", { Method: "sample.Orders/OnReserved" });
    await sees(page, "Sent the event to 1 saga.");
    const waiting = await broker.run(["queue", "peek", "Orders"]);
    assert.ok(waiting.some(({ key, method }) => key === "west-1" && method === "sample.Orders/OnReserved"));

    await broker.run(["queue", "resume", "Orders"]);
    await eventually(async () =>
      assert.ok((await broker.run(["state", "list", "Orders"])).every(({ key }) => key !== "south-1")),
    );
    await page.getByRole("link", { name: "Ended" }).click();
    await sees(row(page, "north-2"), "test orders");
    await sees(row(page, "south-1"), "compensated");
    await page.getByLabel("Ending").selectOption("DROPPED");
    await button(page, "Filter").click();
    await reads(page.locator("tbody .badge"), ["dropped", "dropped"]);
  },

  async "finds all that descends from one call, on every node"({ site, open }) {
    const [shop, hub] = await site.chain("shop", "hub");
    await hub.host("Orders", "order_service", "Orders");
    const order = { id: "order-7", items: { item: "lamp", count: 1 } };
    const id = await eventually(() => shop.post("Orders@hub", "sample.Orders/Place", order));
    await hub.reaches("Stock", ({ accepted }) => accepted > 0);
    await shop.run(["send", "Inbox", "unrelated"]);

    const page = await open(shop, `search/${id}`);
    await page.getByRole("link", { name: "All that descends from the same call" }).click();
    await sees(row(page, "sample.Stock/Reserve"), "Stock on hub");
    await sees(row(page, "sample.Orders/Place"), "Orders on hub");
    assert.equal(await row(page, "Inbox").count(), 0);
    assert.equal(await page.getByLabel("Correlation id", { exact: true }).inputValue(), id);
  },
});
