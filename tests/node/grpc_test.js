// A Node.js client calls a Node.js server through a real broker.
import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { fileURLToPath } from "node:url";
import { eventually, Site } from "../console/processes.js";
import { Checkout, grpc } from "./shop.js";

const BASKET = { prices: { tea: { cents: 250 }, cake: { cents: 400 } } };
const TO_SHOP = { "waybill-to": "Shop" };

describe("Node.js gRPC", () => {
  const site = new Site();
  let server, broker, client;

  /** Gives the reply, or throws gRPC's error. */
  function call(method, request, metadata = TO_SHOP, options = {}) {
    const sent = new grpc.Metadata();
    for (const [name, value] of Object.entries(metadata)) sent.set(name, value);
    return new Promise((succeed, fail) => {
      client[method](request, sent, options, (error, reply) => (error ? fail(error) : succeed(reply)));
    });
  }

  before(async () => {
    server = site.start(process.execPath, [fileURLToPath(new URL("server.js", import.meta.url))]);
    const [, port] = await server.printed(/listening on (\d+)\./);
    const application = `[[application]]\nname = "Shop"\nendpoint = "grpc://127.0.0.1:${port}"\n`;
    broker = await site.broker("hub", `[broker]\nheartbeat_timeout = "1s"\n${application}`);
    await broker.reaches("Shop", ({ instances }) => instances > 0);
    client = new Checkout(`unix:${join(site.folder, "hub.sock")}`, grpc.credentials.createInsecure());
  });

  after(async () => {
    client?.close();
    await site.close();
  });

  it("gives a call without a deadline the endpoint's default of 30 s", async () => {
    for (const delivery of ["direct", "persistent"]) {
      const receipt = await call("total", BASKET, { ...TO_SHOP, "waybill-delivery": delivery });
      assert.equal(receipt.total.cents, 650);
      assert.ok(receipt.secondsLeft > 0 && receipt.secondsLeft <= 31, `${receipt.secondsLeft} s`);
    }
  });

  it("passes on a deadline, also one above the default", async () => {
    const { secondsLeft } = await call("total", BASKET, TO_SHOP, { deadline: Date.now() + 600_000 });
    assert.ok(secondsLeft > 500 && secondsLeft <= 601, `${secondsLeft} s`);
  });

  it("ends a call at the server when its deadline passes", async () => {
    // On a busy machine, a deadline may pass before the server has the call.
    await eventually(async () => {
      const late = call("hold", { note: "late" }, TO_SHOP, { deadline: Date.now() + 300 });
      await assert.rejects(late, { code: grpc.status.DEADLINE_EXCEEDED });
      assert.match(server.output, /holding late/);
    });
    await server.printed(/ended late/);
  });

  it("keeps the call of a client that is busy for longer than the heartbeat timeout", async () => {
    const answer = call("hold", { ...BASKET, note: "busy" }, TO_SHOP, { deadline: Date.now() + 600_000 });
    await server.printed(/holding busy/);
    // Blocks the event loop, as a long computation does, so that no ping is answered.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3000);
    await call("release", {});
    assert.equal((await answer).total.cents, 650);
  });

  it("passes on a server's error", async () => {
    await assert.rejects(call("reject", { note: "zu groß: 100%" }), {
      code: grpc.status.FAILED_PRECONDITION,
      details: "zu groß: 100%",
    });
  });

  it("finds the service by reflection, whose schema has a map and an import", async () => {
    assert.equal((await eventually(() => call("total", BASKET, {}))).total.cents, 650);
    const printed = await broker.run(["call", "Shop", "shop.Checkout/Total", JSON.stringify(BASKET)]);
    assert.match(JSON.stringify(printed), /"total":\{"cents":650\}/);
  });
});
