import assert from "node:assert/strict";
import { button, change, dialog, fill, reads, row, sees, submit, suite, visit } from "./browser.js";
import { eventually } from "./processes.js";

const figure = (page, hasText) =>
  page.locator(".tile", { has: page.locator("dt", { hasText }) }).locator(".figure");

/** Starts an order's saga, and pauses its queue so that the saga cannot time out. */
async function startSaga(broker) {
  await broker.host("Orders", "order_service", "Orders");
  await eventually(async () => {
    await broker.run(["queue", "resume", "Orders"]);
    await broker.run([
      "call",
      "Orders",
      "sample.Orders/Place",
      '{"id": "order-7", "items": {"item": "lamp", "count": 2}}',
    ]);
    await broker.run(["queue", "pause", "Orders"]);
    await broker.reaches("Orders", ({ running }) => running === 0);
    assert.equal((await broker.run(["state", "list", "Orders"])).length, 1);
  });
}

suite("Pages", {
  async "reaches every page by keyboard, and says what an empty one is for"({ site, open }) {
    const broker = await site.broker("shop");
    const page = await open(broker);
    await sees(page, "No applications yet");
    const emptyStates = {
      q: "No queues yet",
      a: "No applications yet",
      d: "No dead letters",
      w: "No workflows yet",
      g: "No running sagas",
      t: "No schedules",
      n: "No links",
      r: "No routes",
      s: "No services yet",
      o: "This node stands alone",
      e: "Choose the topics to watch",
    };
    for (const [key, text] of Object.entries(emptyStates)) {
      await page.keyboard.type(`g${key}`);
      await sees(page, text);
    }
    await button(page, "Keyboard shortcuts").press("Enter");
    await sees(dialog(page), "Close a dialog");
    await page.keyboard.press("Escape");
    await page.getByRole("dialog").waitFor({ state: "detached" });
    assert.equal(await page.locator(":focus").getAttribute("aria-label"), "Keyboard shortcuts");
    await page.keyboard.press("/");
    await page.getByLabel("Id or key").and(page.locator(":focus")).waitFor();

    assert.ok(await page.evaluate(async () => (await document.fonts.load("14px Inter")).length > 0));
    const licences = await (await fetch(`${broker.url}/licences.txt`)).text();
    for (const name of ["preact", "uplot", "d3-force", "@fontsource-variable/inter"])
      assert.ok(licences.includes(`==== ${name} ====`), name);
  },

  async "follows the system's colours until the user chooses"({ site, open }) {
    const page = await open(await site.broker("shop"));
    const hasScheme = (wanted) =>
      page.waitForFunction((scheme) => getComputedStyle(document.body).colorScheme === scheme, wanted);
    await hasScheme("light");
    await page.emulateMedia({ colorScheme: "dark" });
    await hasScheme("dark");
    await button(page, "Switch between light and dark").click();
    await page.reload();
    await sees(page, "No applications yet");
    await hasScheme("light");
  },

  async "keeps the overview live, and says when the broker is gone"({ site, open }) {
    const broker = await site.broker("shop");
    const page = await open(broker);
    await reads(figure(page, "Waiting"), ["0"]);
    await broker.sendNumbers("Inbox", 42);
    await reads(figure(page, "Waiting"), ["42"]);
    await reads(page.getByRole("region", { name: "Backlog" }).getByRole("listitem").first(), ["Waiting 42"]);

    await broker.process.stop();
    await sees(page.getByRole("alert"), "Out of touch with the broker");
    await broker.start();
    await broker.run(["receive", "Inbox", "--count", "2"]);
    await reads(figure(page, "Waiting"), ["40"]);
    assert.equal(await page.getByRole("alert").count(), 0);
  },

  async "sets a limit, and shows who waits for it"({ site, open }) {
    const broker = await site.broker("shop");
    await broker.host("Worker", "e2e_worker");
    const page = await open(broker, "applications/Worker");
    await button(page, "Edit").click();
    await dialog(page).getByText("More settings").click();
    await dialog(page).locator("[name=rate]").fill("1/h");
    await button(dialog(page), "Save").click();
    await sees(page.getByRole("region", { name: "Settings" }), "1/h");
    await broker.post("Worker", "e2e.Worker/Work", { number: 1 });
    await broker.reaches("Worker", ({ handled }) => handled === 1);

    await visit(page, "Services");
    await button(page.getByRole("listitem", { name: "Work", exact: true }), "Call").click();
    await dialog(page).getByLabel("Priority").selectOption("urgent");
    await fill(dialog(page), { Tenant: "acme" });
    await button(dialog(page), "Call").click();
    await page.getByRole("link", { name: "Show trail" }).click();
    await sees(page.locator(".timeline"), "1/h");
    await page.goto(`${broker.url}/#/queues/Worker`);
    await sees(row(page, "1/h"), "urgent priority · tenant acme");
    await page.goto(`${broker.url}/#/applications/Worker`);
    await sees(page, "Messages wait for a limit");
    await reads(figure(page, "Tenants"), ["1"]);
  },

  async "adds an application, edits its endpoints and removes it"({ site, open }) {
    const broker = await site.broker("shop");
    const page = await open(broker, "applications");
    await change(page, "Add application", "Add", {
      Name: " Billing ",
      Attempts: "3",
      "First pause (s)": "0.25",
    });
    await row(page, "Billing").waitFor();
    await submit(page, "Add application", "Add", { Name: "Billing" });
    await sees(dialog(page), '"Billing" exists already');
    await page.keyboard.press("Escape");

    await page.getByRole("link", { name: "Billing" }).click();
    await submit(page, "Edit", "Save", { Endpoints: "gopher://127.0.0.1" });
    await sees(dialog(page).getByRole("alert"), "gopher://127.0.0.1");
    const endpoint = `${broker.url}/hook`;
    await fill(dialog(page), { Endpoints: `\n${endpoint} \n` });
    await dialog(page).getByText("More settings").click();
    await dialog(page).getByLabel("Webhook format").selectOption("JSON");
    await dialog(page).getByLabel("Atomic endpoints").check();
    await button(dialog(page), "Save").click();
    await sees(page.getByRole("region", { name: "Settings" }), endpoint);
    const { settings } = await broker.application("Billing");
    assert.deepEqual([settings.attempts, settings.retry_first_ms], [3, 250]);
    await sees(
      page.getByRole("region", { name: "Settings" }),
      /Webhook format\s*Json\s*Atomic endpoints\s*Yes/,
    );

    await change(page, "Edit", "Save", { Endpoints: "" });
    await broker.reaches("Billing", ({ instances }) => instances === 0);
    await change(page, "Remove", "Remove");
    await sees(page, "No applications yet");
  },

  async "shows a service's docs and instance, and calls its methods"({ site, open }) {
    const broker = await site.broker("shop");
    const mail = await broker.host("Mail", "mail_service");
    const page = await open(broker, "applications/Mail");
    await sees(page.getByRole("region", { name: "Instances" }), `:${mail.child.pid}`);
    await visit(page, "Services");
    const method = (name) => page.getByRole("listitem", { name });
    await sees(method("IsValidPhone"), "Tells whether a number can receive texts.");

    await button(method("IsValidPhone"), "Call").click();
    assert.deepEqual(JSON.parse(await dialog(page).getByLabel("Request").inputValue()), { number: "" });
    await fill(dialog(page), { Request: '{"numbr": "+15550100"}' });
    await button(dialog(page), "Call").click();
    await sees(dialog(page).getByRole("alert"), "numbr");
    await fill(dialog(page), { Request: '{"number": "+15550100"}' });
    await button(dialog(page), "Call").click();
    await sees(dialog(page), '"valid": true');
    await page.keyboard.press("Escape");

    await button(method("SendSms"), "Call").click();
    await fill(dialog(page), {
      Request: '{"phone": "+15550100", "text": "Grüße"}',
      "Idempotency key": "gruß-✓",
    });
    await button(dialog(page), "Call").click();
    await page.getByRole("link", { name: "Show trail" }).click();
    await sees(page, "Handled at shop");
    await sees(page, "gruß-✓");
    await mail.printed(/\+15550100: Grüße/);
    await page.goto(`${broker.url}/#/applications/Mail`);
    await sees(row(page, "sample.Mail/IsValidPhone"), "OK 1");
  },

  async "warns of a schema that would misread the backlog"({ site, open }) {
    const broker = await site.broker("shop");
    const proto = (type) => `syntax = "proto3"; package shop; import "google/protobuf/empty.proto";
      service Billing { rpc Book(Bill) returns (google.protobuf.Empty); }
      message Money { int64 cents = 1; } message Bill { ${type} cents = 1; }`;
    const addSchema = (type) => {
      site.write("billing.proto", proto(type));
      return broker.run(["schema", "add", "Billing", "billing.proto"]);
    };
    await broker.run(["app", "add", "Billing"]);
    await addSchema("int32");
    await eventually(() => broker.post("Billing", "shop.Billing/Book", { cents: 4200 }));
    await addSchema("Money");

    const page = await open(broker);
    await sees(page, "shop.Bill.cents changes from int32 to shop.Money");
    await sees(row(page, "Billing"), /\d warning/);
    await page.getByRole("link", { name: "Open", exact: true }).click();
    await page.getByRole("region", { name: "Settings" }).waitFor();
    await sees(page, "shop.Bill.cents changes");
  },

  async "lists a running saga with its phase and data, and drops it"({ site, open }) {
    const broker = await site.broker("shop");
    await broker.run(["app", "add", "Archive"]);
    await startSaga(broker);
    const page = await open(broker, "sagas");
    await sees(row(page, "order-7"), "RESERVING");
    await button(page, "order-7").click();
    await sees(dialog(page), '"item": "lamp"');
    await submit(page, "Drop", "Drop");
    await sees(page, "No running sagas");
    assert.deepEqual(await broker.run(["state", "list", "Orders"]), []);
  },
});
