// Partitioned applications, as the commands, the HTTP API and the console show them.
import assert from "node:assert/strict";
import { button, change, dialog, reads, row, sees, slowDoubleClick, suite, visit } from "./browser.js";
import { eventually } from "./processes.js";

const KEYS = ["k1", "k2", "k3", "k4", "k5", "k6", "k7", "k8"];

/** The application has four partitions on a and b. The third node, which is first in the result, only sends. */
async function partitioned(site, application, program, moreConfig = "") {
  const config = `
    [[node]]
    name = "a"
    address = "unix:a.sock"
    links = ["b", "front"]
    [[node]]
    name = "b"
    address = "unix:b.sock"
    links = ["front"]
    [[node]]
    name = "front"
    [[application]]
    name = "${application}"
    partitions = 4
    nodes = ["a", "b"]
    ${moreConfig}`;
  const [front, ...owners] = await Promise.all(["front", "a", "b"].map((node) => site.broker(node, config)));
  for (const owner of owners) site.start(program, ["--broker", owner.address]);
  await front.reaches(application, (found) => found.instances === 2 && found.partitioned.partitions === 4);
  for (const broker of [front, ...owners]) await broker.hasSettled(application);
  return [front, ...owners];
}

async function withDeadLetters(site) {
  const brokers = await partitioned(site, "Worker", "e2e_worker");
  for (const account of KEYS)
    await brokers[0].post("Worker", "e2e.Worker/Work", { account, action: "FAIL", note: "no paper" });
  await brokers[0].reaches("Worker", ({ dead }) => dead === KEYS.length);
  return brokers;
}

const ownersOf = async (broker, application) =>
  (await broker.run(["partition", "list", application])).map(({ node }) => node);

suite("Partitions", {
  async "has one row with totals, and moves and balances once for two clicks"({ site, open }) {
    const [front, a] = await withDeadLetters(site);
    const page = await open(front, "applications");
    await reads(row(page, "Worker").locator('[data-label="Instances"], [data-label="Dead"]'), ["2", "8"]);
    await page.getByRole("link", { name: "On 2 nodes" }).click();
    const shares = page.getByRole("region", { name: "Nodes" }).locator('[data-label="Partitions"]');
    await reads(shares, ["2", "2"]);

    await button(page, `Move partition ${(await ownersOf(a, "Worker")).indexOf("a")}`).click();
    await slowDoubleClick(button(dialog(page), "Move"), () => reads(shares, ["1", "3"]));
    await change(page, "Balance", "Balance");
    await change(page, "Balance", "Balance");
    await sees(page, "No further move is needed");
    await reads(shares, ["2", "2"]);
    const epochs = (await a.run(["partition", "list", "Worker"])).map(({ epoch }) => epoch);
    assert.equal(
      epochs.reduce((sum, epoch) => sum + epoch - 1, 0),
      2,
    );

    const metrics = await (await fetch(`${a.url}/metrics`)).text();
    assert.match(metrics, /^waybill_partitions_owned\{application="Worker"\} 2$/m);
  },

  async "names a node that is frozen, and shows the rest"({ site, open }) {
    const [front, a, b] = await withDeadLetters(site);
    const onA = await a.run(["dead", "list", "--node", "a"]);
    assert.ok(onA.length > 0 && onA.length < KEYS.length);
    b.process.child.kill("SIGSTOP");

    const { dead, partitioned, warnings } = await front.application("Worker");
    assert.deepEqual([dead, partitioned.complete], [onA.length, false]);
    assert.match(warnings.join(), /node b did not answer/);
    const listed = await front.run(["dead", "list"]).catch((error) => error);
    assert.equal(listed.stdout.trim().split("\n").length, onA.length);
    assert.match(listed.stderr, /left out the part of Worker on node b/);

    const page = await open(front);
    await sees(row(page, "Worker"), "Incomplete");
    await visit(page, "Dead letters");
    await sees(page, "counts lack the part of Worker on b");
    await sees(page, "This lacks the part of Worker on b");
    await reads(
      page.getByRole("region", { name: "Letters" }).locator('[data-label="Queue"]'),
      onA.map(() => "Worker"),
    );

    b.process.child.kill("SIGCONT");
    await front.reaches("Worker", (found) => found.partitioned.complete && found.dead === KEYS.length);
  },

  async "finds, changes and shows runs on any node, also one that ended before a move"({ site, open }) {
    const [front, a, b] = await partitioned(
      site,
      "Parcels",
      "parcels_service",
      '[[application]]\nname = "Worker"',
    );
    for (const owner of [a, b]) await owner.host("Worker", "e2e_worker");
    for (const id of KEYS) await front.post("Parcels", "parcels.Parcels/Ship", { id });
    const statesOf = async () => (await front.run(["workflow", "list", "Parcels"])).map(({ state }) => state);
    await eventually(async () => assert.equal((await statesOf()).length, KEYS.length));
    const [signalled] = await front.run([
      "workflow",
      "signal",
      "Parcels",
      "Approve",
      '{"verdict": "yes"}',
      "--all",
    ]);
    assert.equal(signalled.affected, KEYS.length);
    await eventually(async () =>
      assert.deepEqual(
        await statesOf(),
        KEYS.map(() => "completed"),
      ),
    );

    const owners = await ownersOf(front, "Parcels");
    await Promise.all(
      owners.map((owner, number) =>
        front.run(["partition", "move", "Parcels", `${number}`, owner === "a" ? "b" : "a"]),
      ),
    );
    const [run] = await front.run(["workflow", "show", "Parcels", "k1"]);
    assert.equal(run.reply.verdict, "yes");
    assert.equal((await fetch(`${front.url}/api/v1/workflows/result/Parcels?key=k2`)).status, 200);

    const page = await open(front, "workflows/Parcels");
    await reads(
      page.locator('[data-label="State"]'),
      KEYS.map(() => "Completed"),
    );
    await page.getByRole("link", { name: "k3" }).click();
    await sees(page.locator(".timeline"), "Approve");
  },
});
