import assert from "node:assert/strict";
import { button, change, fill, reads, row, sees, signIn, suite, visit } from "./browser.js";

const ROLES = { ops: "admin", auditor: "reader", Shop: "application" };
const tokenOf = (account) => `${account}-0123456789abcdef`;

/** A broker with an account for each role, one dead letter, one waiting message and one route. */
async function guardedBroker(site) {
  const accounts = Object.entries(ROLES).map(([name, role]) => {
    site.write(`${name}.token`, tokenOf(name));
    const lists = role === "application" ? 'call = ["Inbox"]\n' : "";
    return `[[account]]\nname = "${name}"\nrole = "${role}"\ntoken_file = "${name}.token"\n${lists}`;
  });
  const broker = await site.broker("shop", accounts.join(""));
  broker.token = tokenOf("ops");
  await broker.run(["app", "add", "Inbox", "--attempts", "1"]);
  await broker.run(["send", "Inbox", "doomed"]);
  await broker.run(["receive", "Inbox", "--reject", "--count", "1"]);
  await broker.run(["send", "Inbox", "patient"]);
  await broker.run(["route", "add", "spread", "--match", "to_application=Votes", "--to", "Inbox"]);
  return broker;
}

const pageNames = (page) => page.getByRole("navigation", { name: "Pages" }).getByRole("link");

suite("Accounts", {
  async "shows nothing without the right token, and lets an admin change things"({ site, open }) {
    const broker = await guardedBroker(site);
    const page = await open(broker, "dead");
    await page.getByRole("heading", { name: "Sign in" }).waitFor();
    assert.equal(await page.getByRole("alert").count(), 0);
    await signIn(page, "pässword");
    await sees(page, "A token is printable ASCII");
    await signIn(page, tokenOf("nobody"));
    await reads(page.getByRole("alert"), ["The token is not that of any account."]);
    assert.equal(await pageNames(page).count(), 0);

    await signIn(page, ` ${tokenOf("ops")} `);
    await row(page, "Inbox").first().waitFor();
    await page.reload();
    await change(page, "Retry all", "Retry all");
    assert.equal((await broker.application("Inbox")).dead, 0);
    assert.ok(!page.url().includes(tokenOf("ops")));
    assert.deepEqual(await page.context().cookies(), []);

    await button(page, "Sign out").click();
    await page.getByRole("heading", { name: "Sign in" }).waitFor();
    assert.equal(await page.evaluate(() => sessionStorage.length), 0);
  },

  async "offers a reader no change, and signs out when the token is withdrawn"({ site, open }) {
    const broker = await guardedBroker(site);
    const page = await open(broker);
    await broker.host("Mail", "mail_service");
    const [letter] = await broker.run(["dead", "list"]);
    await broker.host("Parcels", "parcels_service");
    await broker.run(["call", "Parcels", "parcels.Parcels/Ship", '{"id": "p-1"}', "--no-wait"]);
    await broker.reaches("Worker", ({ messages }) => messages === 1);
    await broker.run(["schedule", "add", "nightly", "Inbox", "--every", "24h"]);
    await signIn(page, tokenOf("auditor"));
    await sees(page, "reader");
    const buttonsAt = {
      applications: ["Inbox", []],
      "applications/Inbox": ["No instance is connected", []],
      "queues/Inbox": ["patient", ["Refresh", "Raw message"]],
      dead: ["Raw message", ["Filter", "Refresh", "Raw message"]],
      "workflows/Parcels": ["p-1", ["Filter", "Refresh"]],
      "workflows/Parcels?key=p-1": ["Start Ship", []],
      "events/orders.*": ["No event so far", ["Watch", "Pause"]],
      schedules: ["nightly", []],
      "schedules/nightly": ["It has not fired yet", []],
      network: ["Links of shop", ["Reset layout"]],
      routes: ["spread", ["Explain"]],
      services: ["SendSms", []],
      [`search/${letter.id}`]: ["doomed", []],
    };
    for (const [place, [text, buttons]] of Object.entries(buttonsAt)) {
      await page.goto(`${broker.url}/#/${place}`);
      await sees(page.getByRole("main"), text);
      await reads(page.locator("main button"), buttons);
    }

    const purge = await page.request.post(`${broker.url}/api/v1/admin`, {
      headers: { authorization: `Bearer ${tokenOf("auditor")}` },
      data: { purge: { application: "Inbox" } },
    });
    assert.equal(purge.status(), 403);

    site.write("auditor.token", tokenOf("successor"));
    broker.process.child.kill("SIGHUP");
    await sees(page, "The token is not that of any account.");
    assert.equal(await pageNames(page).count(), 0);
  },

  async "takes its buttons from an admin who becomes a reader"({ site, open }) {
    const broker = await guardedBroker(site);
    const page = await open(broker, "queues/Inbox");
    await signIn(page, tokenOf("ops"));
    await button(page, "Purge").waitFor();
    const demoted = site.read("shop.toml").replace('"reader"', '"admin"').replace('"admin"', '"reader"');
    site.write("shop.toml", demoted);
    broker.process.child.kill("SIGHUP");
    await reads(page.locator("main button"), ["Refresh", "Raw message"]);
  },

  async "lets an application follow its own calls and no others"({ site, open }) {
    const broker = await guardedBroker(site);
    const [foreign] = await broker.run(["send", "Inbox", "not yours"]);
    broker.token = tokenOf("Shop");
    const [own] = await broker.run(["send", "Inbox", "mine"]);
    const page = await open(broker);
    await signIn(page, tokenOf("Shop"));
    await reads(pageNames(page), ["Services", "Events", "Search"]);
    await sees(page, "No services yet");

    await visit(page, "Search");
    await fill(page, { Id: own.id });
    await page.keyboard.press("Enter");
    await sees(page, "No instance at shop");
    await change(page, "Cancel message", "Cancel message");
    await sees(page, "Cancelled at shop");

    await page.goto(`${broker.url}/#/search/${foreign.id}`);
    await sees(page.getByRole("alert"), /NOT_FOUND|PERMISSION_DENIED/);
    assert.equal(await page.locator(".timeline").count(), 0);
    await page.goto(`${broker.url}/#/events/orders.*`);
    await sees(page.getByRole("alert"), "PERMISSION_DENIED");
    await page.goto(`${broker.url}/#/dead`);
    await sees(page, "No such page");

    const headers = { authorization: `Bearer ${broker.token}` };
    const fromHub = await page.request.post(
      `${broker.url}/api/v1/call/Inbox/waybill.Instance/Ping?node=hub`,
      { headers, data: {} },
    );
    const reply = await page.request.get(`${broker.url}/api/v1/replies/${foreign.id}`, { headers });
    assert.deepEqual([fromHub.status(), reply.status()], [403, 403]);
  },
});
