// Live events, and the replies of a durable stream.
import assert from "node:assert/strict";
import { button, dialog, fill, reads, row, sees, suite } from "./browser.js";

const topics = (page) => page.locator("tbody td:first-child");

async function watch(page, pattern) {
  await fill(page, { Topics: pattern });
  await button(page, "Watch").click();
}

suite("Streams", {
  async "shows the events of a pattern, holds still in a pause, and marks an outage as a gap"({
    site,
    open,
  }) {
    const broker = await site.broker("shop");
    await broker.host("Parcels", "parcels_service");
    const page = await open(broker, "events");
    await watch(page, "parcels..#");
    await sees(page.getByRole("alert"), "parcels..#");
    await watch(page, "parcels.#");
    await sees(page, "No event so far");

    await broker.run(["publish", "orders.paid", "not this one"]);
    await fetch(`${broker.url}/api/v1/publish/parcels.scanned?type=parcels.Scan`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ place: "<i>Köln</i>", card: "4111-1111" }),
    });
    await button(page, "parcels.scanned").click();
    await sees(dialog(page), '"place": "<i>Köln</i>"');
    await sees(dialog(page), '"card": "***"');
    await page.keyboard.press("Escape");

    await button(page, "Pause").click();
    await broker.run(["publish", "parcels.lost", "p-7"]);
    await sees(page, "1 since the pause");
    await reads(topics(page), ["parcels.scanned"]);
    await button(page, "Resume").click();
    await reads(topics(page), ["parcels.lost", "parcels.scanned"]);

    await broker.process.stop();
    await sees(row(page, "Gap"), "Events may have been missed");
    await broker.start();
    await page.getByText("Live", { exact: true }).waitFor();
    await broker.run(["publish", "parcels.found", "p-7"]);
    await reads(topics(page), ["parcels.found", "Gap", "parcels.lost", "parcels.scanned"]);

    await broker.run(["publish", "parcels.counted", "--lines"], "x\n".repeat(600));
    await sees(page, "603 events · the list has the latest 500");
    await sees(page, "1 gap");
  },

  async "leaves a hidden tab's connection to the next tab that watches"({ site, open }) {
    const broker = await site.broker("shop");
    const first = await open(broker, "events/orders.*");
    await sees(first, "No event so far");
    const setHidden = (value) =>
      first.evaluate((hidden) => {
        Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
      }, value);
    await setHidden(true);
    const closed = first.waitForEvent("requestfailed", (request) => request.url().includes("/watch/"));
    await open(broker, "events/parcels.*");
    await closed;
    await setHidden(false);
    await sees(row(first, "Gap"), "this tab was hidden");
    await first.getByText("Live", { exact: true }).waitFor();
  },

  async "calls a streaming method, and shows each stored reply once across a crash"({ site, open }) {
    const broker = await site.broker("shop");
    const service = await broker.host("Parcels", "parcels_service");
    const page = await open(broker, "services");
    await button(page.getByRole("listitem", { name: "Track" }), "Call").click();
    await fill(dialog(page), { Request: '{"card": "4111-1111", "count": 2}' });
    await button(dialog(page), "Call").click();
    await page.getByRole("link", { name: "Show replies" }).click();
    const replies = page.getByRole("region", { name: "Replies" });
    await reads(replies.getByRole("button"), ["2", "1"]);

    await broker.process.stop();
    await service.stop();
    await sees(replies, "Connecting");
    await broker.start();
    (await broker.host("Parcels", "parcels_service")).child.stdin.end("Köln\n");
    await sees(replies, "Complete");
    await reads(replies.getByRole("button"), ["3", "2", "1"]);
    await sees(replies, '{"place":"Köln","card":"***"}');
    await page.reload();
    await reads(replies.getByRole("button"), ["3", "2", "1"]);
    assert.equal(await page.getByRole("alert").count(), 0);
  },
});
