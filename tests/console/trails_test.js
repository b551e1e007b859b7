// Finding a message, and all that there is to know about it.
import assert from "node:assert/strict";
import { button, dialog, fill, reads, row, sees, suite } from "./browser.js";

const copy = (page, queue) => page.locator(".timeline li", { hasText: `Queue ${queue}` });

suite("Trails", {
  async "shows each copy of an event with its own state, error and actions"({ site, open }) {
    const [shop, hub] = await site.chain("shop", "hub");
    await hub.run(["app", "add", "Audit", "--subscribe", "news", "--attempts", "1"]);
    await shop.run(["app", "add", "Billing", "--subscribe", "news"]);
    await shop.run(["app", "add", "Mail", "--subscribe", "news"]);
    await shop.knows("hub", "Audit");
    const [{ id }] = await shop.run(["publish", "news", "hello"]);
    await hub.run(["receive", "Audit", "--reject", "--count", "1"]);
    await shop.run(["receive", "Mail", "--count", "1"]);

    const page = await open(shop, `search/${id}`);
    await reads(page.locator(".page-head .badge"), [
      "Dead letter: 1 of 3",
      "No instance: 1 of 3",
      "Handled: 1 of 3",
    ]);
    await sees(copy(page, "Audit"), "Dead letter at hub");
    await copy(page, "Audit").getByRole("alert").waitFor();
    await reads(copy(page, "Audit").getByRole("button"), ["Drop", "Retry"]);
    await reads(copy(page, "Billing").getByRole("button"), ["Cancel message"]);
    await reads(copy(page, "Mail").getByRole("button"), []);
    await sees(page.getByRole("region", { name: "Payload" }), "hello");

    await button(copy(page, "Audit"), "Drop").click();
    await sees(dialog(page), "On node hub");
    await page.keyboard.press("Escape");
    await button(copy(page, "Audit"), "Retry").click();
    await sees(copy(page, "Audit"), "No instance at hub");
    assert.deepEqual(
      [(await hub.application("Audit")).messages, (await shop.application("Mail")).messages],
      [1, 0],
    );
  },

  async "shows a waiting call's payload, and the dead letter that holds its key"({ site, open }) {
    const broker = await site.broker(
      "shop",
      '[[application]]\nname = "Worker"\nhold_key_on_dead_letter = true\n',
    );
    await broker.host("Worker", "e2e_worker");
    const dead = await broker.post("Worker", "e2e.Worker/Work", { account: "c-7", action: "FAIL" });
    await broker.reaches("Worker", (status) => status.dead === 1);
    const waiting = await broker.post("Worker", "e2e.Worker/Work", { account: "c-7", note: "patient" });

    const page = await open(broker, "search?key=c-7");
    await sees(row(page, dead), "Holds its key");
    await sees(row(page, waiting), "patient");
    await page.getByRole("link", { name: waiting }).click();
    await sees(page.getByRole("region", { name: "Payload" }), '"note": "patient"');
    await sees(page, "A dead letter holds its key");
    await page.getByRole("link", { name: "Show it" }).click();
    await sees(page, "Dead letter at shop");
    await page.goto(`${broker.url}/#/dead`);
    await sees(page, "Holds its key");
  },

  async "shows a queued call's reply, and fetches no failure by looking"({ site, open }) {
    const broker = await site.broker("shop");
    await broker.host("Worker", "e2e_worker");
    const id = await broker.post("Worker", "e2e.Worker/SquareLater", { number: 6 });
    const page = await open(broker, `search/${id}`);
    await sees(page.getByRole("region", { name: "Reply" }), '"square": 36');

    const failed = await broker.post("Worker", "e2e.Worker/SquareLater", {
      action: "FAIL",
      note: "no paper",
    });
    await broker.reaches("Worker", ({ unseen }) => unseen === 1);
    const { failure } = await (await fetch(`${broker.url}/api/v1/replies/${failed}`)).json();
    assert.equal(failure.message, "no paper");
    assert.equal((await broker.application("Worker")).unseen, 1);
  },

  async "keeps the search box and its results together after Back, and lets Esc leave it"({ site, open }) {
    const broker = await site.broker("shop");
    for (const key of ["a", "b"]) await broker.run(["send", "Inbox", `for ${key}`, "--key", key]);
    const page = await open(broker, "search");
    const box = page.getByLabel("Id or key");
    for (const key of ["a", "b"]) {
      await fill(page, { "Id or key": key });
      await page.keyboard.press("Enter");
      await reads(page.locator("tbody div code"), [`for ${key}`]);
    }
    await page.goBack();
    await reads(page.locator("tbody div code"), ["for a"]);
    assert.equal(await box.inputValue(), "a");

    await box.press("Escape");
    await page.keyboard.press("/");
    await box.and(page.locator(":focus")).waitFor();
    await page.keyboard.press("Escape");
    await page.keyboard.type("gq");
    await sees(page, "What waits on shop");
  },

  async "fills an empty list by itself, also after an outage, and marks one that holds still"({
    site,
    open,
  }) {
    const broker = await site.broker("shop");
    await broker.run(["app", "add", "Inbox", "--attempts", "1"]);
    const page = await open(broker, "queues/Inbox");
    await sees(page, "Nothing is waiting");
    await broker.run(["send", "Inbox", "first"]);
    await reads(page.locator("tbody code"), ["first"]);
    await sees(page, /^As of \d\d:\d\d:\d\d$/);

    await broker.run(["receive", "Inbox", "--reject", "--count", "1"]);
    await sees(page.getByRole("navigation", { name: "Pages" }), /^1$/);
    await broker.process.stop();
    await page.keyboard.type("gd");
    await button(page, "Try again").first().waitFor();
    await broker.start();
    await button(page, "Raw message").waitFor();
    await reads(page.getByRole("alert"), []);
  },

  async "counts ages by the broker's clock"({ site, open, context }) {
    const broker = await site.broker("shop");
    await broker.run(["send", "Inbox", "hello"]);
    await context.clock.setSystemTime(Date.now() + 3 * 86_400_000);
    const page = await open(broker);
    await sees(page, /^The oldest for (\d min ?)?(\d+ s)?$/);
    await page.goto(`${broker.url}/#/search?minutes=5`);
    await row(page, "hello").waitFor();
  },
});
