import assert from "node:assert/strict";
import { button, change, dialog, fill, reads, row, sees, submit, suite, visit } from "./browser.js";
import { eventually } from "./processes.js";

const edge = (page, name) => page.getByRole("img", { name, exact: true });

/** Two leaves, each linked to the hub. */
const STAR = `
[[node]]
name = "hub"
address = "unix:hub.sock"
links = ["east", "west"]
[[node]]
name = "east"
[[node]]
name = "west"
`;

suite("Network", {
  async "links two nodes and sees their backlog drain"({ site, open }) {
    const [shop, hub] = await Promise.all([site.broker("shop"), site.broker("hub")]);
    const atShop = await open(shop, "network");
    await change(atShop, "Add node", "Add", { Name: "hub", Address: hub.address });
    await sees(atShop, "once hub declares it too");
    const sent = await shop.sendNumbers("Inbox@hub", 120);
    await edge(atShop, "Link between hub and shop is down, 120 waiting").waitFor();
    await sees(row(atShop, "Down"), /^120$/);

    const atHub = await open(hub, "network");
    await sees(atHub, "shop dials hub, and is refused");
    await change(atHub, "Link shop", "Link");
    await reads(atHub.getByRole("log").locator(".alert"), ["Linked hub and shop. The link is up."]);
    await atHub.close();
    await edge(atShop, "Link between hub and shop is up").waitFor();
    await sees(row(atShop, "Up"), /^0$/);
    assert.equal((await hub.application("Inbox")).messages, 120);

    await visit(atShop, "Search");
    await fill(atShop, { "Id or key": sent[0].id });
    await atShop.keyboard.press("Enter");
    await reads(atShop.locator(".timeline h3"), [
      "Accepted at shop",
      "Left shop",
      "Arrived at hub",
      "No instance at hub",
    ]);
    await visit(atShop, "Queues");
    await atShop.getByLabel("Node", { exact: true }).selectOption("hub");
    await sees(row(atShop, "Inbox"), /^120$/);

    await atShop.goto(`${shop.url}/#/network`);
    await sees(atShop, "as shop knows them");
    await change(atShop, "Unlink shop and hub", "Unlink");
    await sees(atShop.getByRole("region", { name: "Links of shop" }), "No links");
    await hub.hasLinks({});
    await atShop.getByRole("button", { name: /^hub,/ }).click();
    await change(atShop, "Remove", "Remove");
    await eventually(async () =>
      assert.deepEqual(
        (await shop.run(["node", "list"])).map(({ name }) => name),
        ["shop"],
      ),
    );
  },

  async "links and unlinks two other nodes at both ends, and moves a node"({ site, open }) {
    const [hub, east, west] = await Promise.all(
      ["hub", "east", "west"].map((node) => site.broker(node, STAR)),
    );
    const linksOf = async (broker) =>
      (await broker.run(["status"]))[0].links.map(({ node, up }) => [node, up]).sort();
    const page = await open(hub, "network");
    await edge(page, "Link between east and hub is up").waitFor();
    await edge(page, "Link between hub and west is up").waitFor();

    await button(page, "Link nodes").click();
    await dialog(page).getByLabel("From").selectOption("east");
    await fill(dialog(page), { To: "west", "Its address": west.address });
    await button(dialog(page), "Link").click();
    await sees(page, "Linked east and west.");
    await eventually(async () =>
      assert.deepEqual(await linksOf(east), [
        ["hub", true],
        ["west", true],
      ]),
    );

    const node = page.getByRole("button", { name: /^east,/ });
    const place = async () =>
      (await node.getAttribute("transform")).match(/[\d.]+/g).map((each) => Math.round(each));
    await edge(page, "Link between east and west is up").waitFor({ state: "attached" });
    await node.locator(".body").dragTo(page.locator(".graph"), { targetPosition: { x: 200, y: 100 } });
    await eventually(async () =>
      assert.ok(Math.hypot(...(await place()).map((each, axis) => each - [200, 100][axis])) < 2),
    );
    const [x, y] = await place();
    await node.press("ArrowRight");
    await eventually(async () => assert.deepEqual(await place(), [x + 16, y]));
    await page.reload();
    assert.deepEqual(await place(), [x + 16, y]);

    await node.press("Enter");
    await change(page, "Unlink east and west", "Unlink");
    assert.deepEqual([await linksOf(east), await linksOf(west)], [[["hub", true]], [["hub", true]]]);
    await submit(page, "Unlink east and hub", "Unlink");
    await sees(dialog(page), "is in the configuration file");
  },

  async "adds, edits, explains and removes a route, which applies at once"({ site, open }) {
    const broker = await site.broker("shop");
    const page = await open(broker, "routes");
    await button(page, "Add route").click();
    await fill(dialog(page), { Name: "spread", "To application": "Votes", Address: "Left" });
    await button(dialog(page), "Add a destination").click();
    await fill(dialog(page).getByRole("group", { name: "destination" }).last(), {
      Address: "Right",
      Weight: "3",
    });
    await button(dialog(page), "Add").click();
    await sees(row(page, "spread"), "to Votes");
    await broker.sendNumbers("Votes", 8);
    assert.deepEqual(
      [(await broker.application("Left")).messages, (await broker.application("Right")).messages],
      [2, 6],
    );

    await button(page, "Edit spread").click();
    await button(dialog(page), "Remove this destination").first().click();
    await button(dialog(page), "Save").click();
    await sees(page, "Saved spread.");
    const explainer = page.getByRole("region", { name: "Where would a message go?" });
    await fill(explainer, { To: "Votes" });
    await button(page, "Explain").click();
    await reads(explainer.locator("tbody td:first-child"), ["Right@shop"]);

    await change(page, "Remove spread", "Remove");
    await sees(page, "No route matches.");
    assert.deepEqual(await broker.run(["route", "list"]), []);
  },
});
