import assert from "node:assert/strict";
import { button, change, dialog, fill, reads, row, sees, submit, suite, visit } from "./browser.js";

const MARKUP = `<img src=x onerror="document.title='run'"><b id="planted">bold</b>`;

const payloads = (page) => page.locator("tbody code");
const letters = (page) => page.getByRole("region", { name: "Letters" });
const numbers = (first, last) =>
  Array.from({ length: last - first + 1 }, (_, index) => String(first + index));

async function failWork(broker, task, ...flags) {
  const [{ id }] = await broker.run([
    "call",
    "Worker",
    "e2e.Worker/Work",
    JSON.stringify({ action: "FAIL", ...task }),
    ...flags,
  ]);
  return id;
}

suite("Messages", {
  async "finds a failed call, reads its error, retries it and sees it succeed"({ site, open }) {
    const broker = await site.broker("shop");
    const worker = await broker.host("Worker", "e2e_worker");
    await broker.run(["call", "Worker", "e2e.Worker/Work", '{"account": "c-6"}']);
    const id = await failWork(broker, { number: 7, account: "c-7", note: "the printer has no paper" });
    await broker.reaches("Worker", ({ dead }) => dead === 1);

    const page = await open(broker, "search");
    await row(page, "c-6").waitFor();
    await fill(page, { "Id or key": "c-7" });
    await page.keyboard.press("Enter");
    await reads(page.locator("tbody a"), [id]);
    await page.getByRole("link", { name: id }).click();
    await reads(page.getByRole("alert"), ["FAILED_PRECONDITION\nthe printer has no paper"]);
    await sees(page.getByRole("region", { name: "Payload" }), '"number": 7');
    await reads(page.locator(".timeline h3"), ["Accepted at shop", "Dead letter at shop"]);

    await worker.stop();
    await broker.reaches("Worker", ({ instances }) => instances === 0);
    await button(page, "Retry").click();
    await sees(page, "No instance at shop");
    const [received] = await broker.run(["receive", "Worker", "--count", "1"]);
    assert.equal(received.id, id);
    await reads(page.locator(".timeline h3"), ["Accepted at shop", "Handled at shop"]);
    await visit(page, "Dead letters");
    await sees(page, "No dead letters");
  },

  async "shows markup in a payload, key, header, name or error as text"({ site, open }) {
    const broker = await site.broker("shop");
    await broker.host("Worker", "e2e_worker");
    await failWork(broker, { account: MARKUP, note: MARKUP }, "--header", `note=${MARKUP}`);
    await broker.run(["send", "Inbox", `${MARKUP}\u202e`]);
    const page = await open(broker, "dead");
    const showsAsText = async (scope, times) => {
      await scope
        .getByText(MARKUP)
        .nth(times - 1)
        .waitFor();
      assert.equal(await page.locator("#planted, img[src=x]").count(), 0);
    };

    await showsAsText(row(letters(page), "Worker"), 2);
    await button(page, "e2e.Worker/Work").click();
    await showsAsText(dialog(page), 3);
    await sees(dialog(page), `"note": ${JSON.stringify(MARKUP)}`);
    await page.getByRole("link", { name: "Show trail" }).click();
    await sees(page, "Dead letter at shop");
    await showsAsText(page, 3);

    await page.goto(`${broker.url}/#/queues/Inbox`);
    await reads(payloads(page), [`${MARKUP}\\u202e`]);
    await page.goto(`${broker.url}/#/applications/${encodeURIComponent(MARKUP)}`);
    await sees(page, "No such application");
    await showsAsText(page, 1);

    await visit(page, "Applications");
    await button(page, "Add application").click();
    await fill(dialog(page), { Name: "<b id=planted>name</b>" });
    await page.keyboard.press("Enter");
    await sees(dialog(page).getByRole("alert"), 'bad application name "<b id=planted>name</b>"');
    assert.equal(await page.locator("#planted").count(), 0);
  },

  async "pages through a long queue, and pauses, cancels and purges"({ site, open }) {
    const broker = await site.broker("shop");
    const sent = await broker.sendNumbers("Inbox", 2500);
    await broker.sendNumbers("Inbox", 60, "--delay", "1h");
    const page = await open(broker, "queues/Inbox");

    await reads(payloads(page), numbers(1, 50));
    await button(page, "Next").click();
    await reads(payloads(page), numbers(51, 100));
    await button(page, "Previous").click();
    await change(page, `Cancel message ${sent[0].id}`, "Cancel message");
    await reads(payloads(page), numbers(2, 51));

    await page.getByRole("link", { name: "Delayed" }).click();
    await reads(page.locator("tbody .badge"), Array(50).fill("Delayed"));
    await button(page, "Next").click();
    await reads(payloads(page), numbers(51, 60));
    assert.ok(await button(page, "Next").isDisabled());

    await button(page, "Pause").click();
    await broker.reaches("Inbox", ({ paused }) => paused);
    await button(page, "Resume").click();
    await broker.reaches("Inbox", ({ paused }) => !paused);
    await button(page, "Purge").click();
    await sees(dialog(page), "This deletes 2,559 messages");
    await sees(dialog(page), "On node shop");
    await button(dialog(page), "Purge").click();
    await sees(page, "Purged 2,559 waiting messages.");
    assert.equal((await broker.application("Inbox")).messages, 0);
  },

  async "cancels only one queue's copy of an event, from its row or from the trail"({ site, open }) {
    const subscribers = ["Audit", "Billing", "Mail"];
    const broker = await site.broker(
      "shop",
      subscribers.map((name) => `[[application]]\nname = "${name}"\nsubscribe = ["news"]\n`).join(""),
    );
    const [{ id }] = await broker.run(["publish", "news", "hello"]);
    const waiting = async () => (await broker.run(["app", "list"])).map(({ messages }) => messages);

    const page = await open(broker, "queues/Billing");
    await change(page, `Cancel message ${id}`, "Cancel message");
    assert.deepEqual(await waiting(), [1, 0, 1]);

    await page.goto(`${broker.url}/#/search/${id}`);
    await button(page.locator(".timeline li", { hasText: "Queue Audit" }), "Cancel message").click();
    await button(dialog(page), "Cancel message").click();
    await broker.reaches("Audit", ({ messages }) => messages === 0);
    assert.deepEqual(await waiting(), [0, 0, 1]);
  },

  async "leaves unseen failures out of Retry all, and says so"({ site, open }) {
    const broker = await site.broker("shop");
    const worker = await broker.host("Worker", "e2e_worker");
    await fetch(`${broker.url}/api/v1/call/Worker/e2e.Worker/SquareLater`, {
      method: "POST",
      headers: { "content-type": "application/json", "waybill-wait": "accepted" },
      body: JSON.stringify({ action: "FAIL" }),
    });
    await broker.reaches("Worker", ({ dead }) => dead === 1);
    await worker.stop();

    const page = await open(broker, "dead");
    await sees(page, "1 unseen failure");
    await sees(page, "nobody has fetched the result");
    await submit(page, "Retry all", "Retry all");
    await sees(page, "Retried 0 dead letters.");
    await change(page, "Retry unseen", "Retry unseen");
    await sees(page, "Retried 1 unseen failure.");
  },

  async "counts dropped events on the overview"({ site, open }) {
    const broker = await site.broker("shop");
    await broker.run(["publish", "news", "hello"]);
    const page = await open(broker);
    const dropped = page.getByRole("region", { name: "Dropped since the broker started" });
    await reads(dropped.locator("dt, dd"), ["Events without a subscriber", "1"]);
  },

  async "drops one dead letter, and retries or drops those of one queue"({ site, open }) {
    const broker = await site.broker(
      "shop",
      ["Inbox", "Outbox"]
        .map((name) => `[[application]]\nname = "${name}"\nretry = { attempts = 1 }\n`)
        .join(""),
    );
    const [first] = await broker.sendNumbers("Inbox", 3);
    await broker.sendNumbers("Outbox", 2);
    await broker.run(["receive", "Inbox", "--reject", "--count", "3"]);
    await broker.run(["receive", "Outbox", "--reject", "--count", "2"]);
    const counts = async () =>
      (await broker.run(["app", "list"])).map(({ name, messages, dead }) => [name, messages, dead]);

    const page = await open(broker, "dead");
    await change(page, `Drop ${first.id}`, "Drop");
    await page.getByLabel("Queue").selectOption("Inbox");
    await reads(letters(page).locator("tbody td:nth-child(2)"), ["Inbox", "Inbox"]);
    await change(page, "Retry all", "Retry all");
    assert.deepEqual(await counts(), [
      ["Inbox", 2, 0],
      ["Outbox", 0, 2],
    ]);
    await page.getByLabel("Queue").selectOption("");
    await reads(letters(page).locator("tbody td:nth-child(2)"), ["Outbox", "Outbox"]);
    await change(page, "Drop all", "Drop all");
    await sees(page, "No dead letters");
    assert.deepEqual(await counts(), [
      ["Inbox", 2, 0],
      ["Outbox", 0, 0],
    ]);
  },
});
