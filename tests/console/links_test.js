// Acting on another node, and the true state of both ends of a link.
import assert from "node:assert/strict";
import { button, change, dialog, fill, reads, row, sees, submit, suite, visit } from "./browser.js";
import { eventually } from "./processes.js";

const nodeList = (page) => page.getByLabel("Node", { exact: true });
const method = (page, name) => page.getByRole("listitem", { name, exact: true });

suite("Links", {
  async "calls from the node in view, under that node's routes"({ site, open }) {
    const [alpha, , gamma] = await site.chain("alpha", "beta", "gamma");
    const [atAlpha, atGamma] = await Promise.all(
      [alpha, gamma].map((each) => each.host("Worker", "e2e_worker")),
    );
    await gamma.run(["route", "add", "local", "--match", "to_application=Worker", "--to", "@gamma"]);
    const page = await open(alpha, `services/${encodeURIComponent("Worker@alpha")}?node=gamma`);

    for (const [name, number] of [
      ["Square", 3],
      ["SquareLater", 4],
    ]) {
      await button(method(page, name), "Call").click();
      await sees(dialog(page), "Sent from node gamma");
      await fill(dialog(page), { Request: JSON.stringify({ number }) });
      await button(dialog(page), "Call").click();
      await sees(dialog(page), `"square": ${number * number}`);
      await atGamma.printed(new RegExp(`finished ${number}`));
      if (name === "Square") await page.keyboard.press("Escape");
    }
    await page.getByRole("link", { name: "Show trail" }).click();
    await reads(page.locator(".timeline h3"), ["Accepted at gamma", "Handled at gamma"]);
    await sees(page.getByRole("region", { name: "Reply" }), '"square": 16');
    assert.doesNotMatch(atAlpha.output, /started/);

    const post = (name, body, headers) =>
      page.request.post(`${alpha.url}/api/v1/call/Worker@alpha/e2e.Worker/${name}?node=gamma`, {
        data: body,
        headers,
      });
    const once = async () =>
      (await (await post("Work", { number: 5 }, { "idempotency-key": "k" })).json()).id;
    const id = await once();
    assert.match(id, /^gamma\./);
    assert.equal(await once(), id);
    const { error } = await (await post("Square", { action: "FAIL", note: "no paper" })).json();
    assert.deepEqual([error.message, error.progress], ["no paper", "ran"]);
  },

  async "changes only the node in view, and names it in the dialog"({ site, open }) {
    const [alpha, beta] = await site.chain("alpha", "beta");
    await Promise.all([alpha.sendNumbers("Inbox", 2), beta.sendNumbers("Inbox", 3)]);
    const page = await open(alpha, "queues");
    await row(page, "Inbox").waitFor();
    await nodeList(page).focus();
    await page.keyboard.press("ArrowDown");
    await sees(page, "What waits on beta");
    assert.ok(await nodeList(page).evaluate((list) => list === document.activeElement));
    await page.getByRole("link", { name: "Inbox" }).click();
    await button(page, "Purge").click();
    await sees(dialog(page), "On node beta");
    await sees(dialog(page), "This deletes 3 messages");
    await button(dialog(page), "Purge").click();
    await sees(page, "Purged 3 waiting messages.");
    assert.equal((await alpha.application("Inbox")).messages, 2);
  },

  async "warns before it cuts its own path to the node in view, and unlinks both ends"({ site, open }) {
    const [alpha, beta] = await site.chain("alpha", "beta", "gamma");
    const page = await open(alpha, "network?node=beta");
    await button(page, "Unlink beta and alpha").click();
    await sees(dialog(page), "This is the only path from alpha to beta, gamma");
    await button(dialog(page), "Unlink").click();
    await sees(page, "Unlinked alpha and beta at both ends.");
    await sees(page, "as alpha knows them");
    await Promise.all([alpha.hasLinks({}), beta.hasLinks({ gamma: true })]);
  },

  async "shows a link that only one end declares, and one that nobody can dial"({ site, open }) {
    const [alpha, beta] = await site.chain("alpha", "beta", "gamma");
    const page = await open(alpha, "network");
    await submit(page, "Link nodes", "Link", { To: "gamma" });
    await sees(dialog(page), "nobody can dial");
    await alpha.hasLinks({ beta: true });
    await button(dialog(page), "Link anyway").click();
    await sees(page.getByRole("log"), "stays down");
    await sees(row(page, "gamma"), "nobody dials");

    await beta.run(["node", "unlink", "alpha"]);
    const problem = row(page, "beta").getByText('node "beta" declares no link to node "alpha"');
    await problem.waitFor();
    assert.ok(await problem.evaluate((cell) => cell.scrollWidth <= cell.clientWidth));
    await sees(await open(beta, "network"), "alpha dials beta, and is refused");
  },

  async "lists a fleet with its members, and removes it"({ site, open }) {
    const [hub, member] = await Promise.all([site.broker("hub"), site.broker("shop-1")]);
    const page = await open(hub);
    await visit(page, "Network");
    await change(page, "Add node", "Add", { Name: "shop-*" });
    await member.run(["node", "add", "hub", "--address", hub.address, "--link", "shop-1"]);
    await sees(row(page.getByRole("region", { name: "Fleets" }), "shop-*"), "1 of 1");
    const fleets = async () =>
      (await hub.run(["node", "list"])).filter(({ fleet }) => fleet).map(({ name, links }) => [name, links]);
    assert.deepEqual(await fleets(), [["shop-*", ["hub"]]]);

    await change(page, "Remove shop-*", "Remove");
    await eventually(async () => assert.deepEqual(await fleets(), []));
    await member.hasLinks({ hub: false });
  },
});
