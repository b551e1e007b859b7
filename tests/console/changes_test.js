// A change happens once, to what the user saw, and only after a question if it looks like a mistake.
import assert from "node:assert/strict";
import { button, change, dialog, fill, reads, row, sees, slowDoubleClick, submit, suite } from "./browser.js";

const addRoute = (broker, name, to) =>
  broker.run(["route", "add", name, "--match", "to_application=Votes", "--to", to]);
const routesOf = async (broker) =>
  (await broker.run(["route", "list"])).map(({ name, to }) => [name, to[0].address]);
const method = (page, name) => page.getByRole("listitem", { name, exact: true });

suite("Changes", {
  async "retries, pauses and calls once for a double click"({ site, open }) {
    const broker = await site.broker(
      "shop",
      '[[application]]\nname = "Inbox"\nretry = { attempts = 1 }\n[[application]]\nname = "Worker"\n',
    );
    const [first, second] = await broker.sendNumbers("Inbox", 3);
    await broker.run(["receive", "Inbox", "--reject", "--count", "3"]);
    await broker.host("Worker", "e2e_worker");

    const page = await open(broker, "dead");
    const changes = [];
    page.on("request", (request) =>
      changes.push(
        ...(/"(retry_dead|pause)"|\/(call)\//
          .exec(request.url() + request.postData())
          ?.slice(1)
          .filter(Boolean) ?? []),
      ),
    );
    const retryFirst = button(page, `Retry ${first.id}`);
    await slowDoubleClick(retryFirst, () => retryFirst.waitFor({ state: "detached" }));
    await button(page, `Retry ${second.id}`).waitFor();

    await page.goto(`${broker.url}/#/queues/Inbox`);
    await slowDoubleClick(button(page, "Pause"), () => button(page, "Resume").waitFor());

    await page.goto(`${broker.url}/#/services`);
    await button(method(page, "Work"), "Call").click();
    await button(dialog(page), "Call").dblclick();
    await sees(dialog(page), "The broker accepted the call");
    await slowDoubleClick(button(dialog(page), "Close"), () =>
      page.getByRole("dialog").waitFor({ state: "detached" }),
    );

    const { dead, paused } = await broker.application("Inbox");
    assert.deepEqual([dead, paused, (await broker.application("Worker")).accepted], [2, true, 1]);
    assert.deepEqual(changes, ["retry_dead", "pause", "call"]);
  },

  async "refuses to overwrite or revive a route that somebody else has changed"({ site, open }) {
    const broker = await site.broker("shop");
    const page = await open(broker, "routes");
    await button(page, "Add route").click();
    await fill(dialog(page), { Name: "spread", "To application": "Votes", Address: "Mine" });
    await addRoute(broker, "spread", "Theirs");
    await button(dialog(page), "Add").click();
    await sees(dialog(page), 'route "spread" exists already');
    await page.keyboard.press("Escape");

    await button(page, "Remove spread").click();
    await addRoute(broker, "spread", "Newer");
    await row(page, "Newer").waitFor();
    await button(dialog(page), "Remove").click();
    await sees(dialog(page), "has been changed since you read it");
    assert.deepEqual(await routesOf(broker), [["spread", "Newer"]]);
    await page.keyboard.press("Escape");

    await button(page, "Edit spread").click();
    await broker.run(["route", "remove", "spread"]);
    await sees(page, "No routes");
    await button(dialog(page), "Save").click();
    await sees(dialog(page), "has been removed since you read it");
    assert.deepEqual(await routesOf(broker), []);
  },

  async "refuses to overwrite an application's settings or a node's address"({ site, open }) {
    const broker = await site.broker("shop");
    await broker.run(["app", "add", "Mail", "--attempts", "3"]);
    const page = await open(broker, "applications/Mail");
    await button(page, "Edit").click();
    await broker.run([
      "app",
      "add",
      "Mail",
      "--attempts",
      "7",
      "--handler-timeout",
      "3659s",
      "--max-size",
      "1537B",
    ]);
    const settings = page.getByRole("region", { name: "Settings" });
    await sees(settings, /^1 h 59 s$/);
    await sees(settings, /^1,537 B$/);
    await button(dialog(page), "Save").click();
    await sees(dialog(page), "has been changed since you read it");
    assert.equal((await broker.application("Mail")).settings.attempts, 7);

    await page.goto(`${broker.url}/#/network`);
    await button(page, "Add node").click();
    await fill(dialog(page), { Name: "hub", Address: "unix:mine.sock" });
    await broker.run(["node", "add", "hub", "--address", "unix:theirs.sock", "--link", "shop"]);
    await button(dialog(page), "Add").click();
    await sees(dialog(page), 'node "hub" exists already');
    await page.keyboard.press("Escape");
    await submit(page, "Link nodes", "Link", { To: "hub", "Its address": "unix:mine.sock" });
    await sees(dialog(page), "shop knows hub at unix:theirs.sock");
    assert.equal((await broker.status()).links[0].address, "unix:theirs.sock");
  },

  async "asks before it saves what looks like a mistake"({ site, open }) {
    const broker = await site.broker("shop");
    await broker.run(["node", "add", "beta"]);
    const page = await open(broker, "routes");
    await submit(page, "Add route", "Add", { Name: "all", Address: "A3@betta" });
    await sees(dialog(page), "redirects every message");
    await sees(dialog(page), /no node "betta" is known.*did you mean "beta"/);
    await fill(dialog(page), { "To application": "Votes", Address: "beta" });
    await button(dialog(page), "Add").click();
    await sees(dialog(page), "write NAME@beta");
    assert.deepEqual(await routesOf(broker), []);
    await button(dialog(page), "Add anyway").click();
    await row(page, "to Votes").waitFor();

    await page.goto(`${broker.url}/#/applications`);
    await submit(page, "Add application", "Add", {
      Name: "Mail",
      "First pause (s)": "60",
      "Longest pause (s)": "5",
    });
    await sees(dialog(page), "is longer than the longest");
    assert.equal(await broker.application("Mail"), undefined);
    const flags = ["--retry-first", "1m", "--retry-max", "5s", "--broker", broker.address];
    assert.match((await site.waybill(["app", "add", "Mail", ...flags])).stderr, /warning: the first pause/);
  },

  async "says that a call may have run when the broker dies, and repeats it safely"({ site, open }) {
    const broker = await site.broker("shop");
    const worker = await broker.host("Worker", "e2e_worker");
    const page = await open(broker, "services");
    await button(method(page, "SquareLater"), "Call").click();
    await fill(dialog(page), { Request: '{"number": 7, "action": "HOLD"}' });
    await button(dialog(page), "Call").click();
    await worker.printed(/started 7/);
    await broker.process.stop();
    await sees(dialog(page), "The call may have run. Calling again without a change is safe");

    worker.child.stdin.end();
    await broker.start();
    await button(dialog(page), "Call").click();
    await sees(dialog(page), '"square": 49');
    await broker.reaches("Worker", ({ messages }) => messages === 0);
    assert.equal((await broker.application("Worker")).handled, 1);
  },

  async "keeps the focus near a row that it has removed"({ site, open }) {
    const broker = await site.broker("shop");
    const [{ id }] = await broker.sendNumbers("Inbox", 2);
    const page = await open(broker, "queues/Inbox");
    await change(page, `Cancel message ${id}`, "Cancel message");
    await reads(page.locator("tbody code"), ["2"]);
    await page.locator("section.card:focus", { has: page.locator("table") }).waitFor();
  },
});
