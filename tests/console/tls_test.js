import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, get } from "node:https";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { button, change, dialog, fill, row, sees, signIn, suite } from "./browser.js";
import { eventually } from "./processes.js";

const GRPCS_SERVER = fileURLToPath(new URL("grpcs_server.py", import.meta.url));
const [CERTIFICATE, KEY] = ["pem", "key"].map((ending) => `theirs/nodes/server.${ending}`);

async function openSignedIn(open, broker, place) {
  const page = await open(broker, place);
  await signIn(page, broker.token);
  return page;
}

/** Gives an application an endpoint whose authority the broker does not know, and then that authority. */
async function connectEndpoint(page, url) {
  await change(page, "Edit", "Save", { Endpoints: url });
  const endpoint = row(page.getByRole("region", { name: "Endpoints" }), url);
  await sees(endpoint, "Down for");
  await sees(page, "Endpoint down");
  const problem = await endpoint.locator("td").last().innerText();

  await button(page, "Edit").click();
  await dialog(page).getByText("More settings").click();
  await fill(dialog(page), { "Trusted certificates": "theirs/ca.pem" });
  await button(dialog(page), "Save").click();
  await sees(endpoint, /^Up$/);
  await sees(page.getByRole("region", { name: "Settings" }), "theirs/ca.pem");
  return problem;
}

suite("TLS", {
  async "serves the console over HTTPS, with the node's certificate"({ site, open }) {
    const [broker] = await site.tlsBrokers("shop");
    assert.match(broker.url, /^https:/);
    const [response] = await once(
      get(`${broker.url}/`, { ca: site.read(site.authority), agent: false }),
      "response",
    );
    assert.match(await text(response), /<title>Waybill/);

    const page = await openSignedIn(open, broker, "applications");
    await change(page, "Add application", "Add", { Name: "Billing" });
    assert.equal((await broker.application("Billing")).origin, "added");
  },

  async "joins three nodes, shows that the middle one is a leaf, and mends that"({ site, open }) {
    const [alpha, beta, gamma] = await site.tlsBrokers("alpha", "beta", "gamma");
    const [atAlpha, atBeta, atGamma] = await Promise.all(
      [alpha, beta, gamma].map((each) => openSignedIn(open, each, "network")),
    );
    await change(atAlpha, "Add node", "Add", { Name: "beta", Address: beta.address });
    await change(atBeta, "Add node", "Add", { Name: "gamma", Address: gamma.address });

    await button(atBeta, "Link alpha").click();
    await dialog(atBeta).getByLabel("Its role").selectOption("relay");
    await button(dialog(atBeta), "Link").click();
    await change(atGamma, "Link beta", "Link");
    await beta.hasLinks({ alpha: true, gamma: true });
    await sees(atAlpha, "gamma takes beta for a leaf");
    await sees(atGamma, "no message passes through beta between gamma and alpha");

    await change(atGamma, "Let beta carry", "Allow");
    await atAlpha.getByText("for a leaf").waitFor({ state: "detached" });
    await alpha.run(["send", "Inbox@gamma", "hello"]);
    await gamma.reaches("Inbox", ({ messages, dead }) => messages === 1 && dead === 0);
    await atAlpha.goto(`${alpha.url}/#/queues/Inbox?node=gamma`);
    await sees(atAlpha, "hello");
  },

  async "says why an https endpoint is down, and delivers once it is trusted"({ site, open }) {
    const [broker] = await Promise.all([site.broker("shop"), site.certify("theirs", ["server"])]);
    const bodies = [];
    const server = createServer(
      { cert: site.read(CERTIFICATE), key: site.read(KEY) },
      async (request, response) => {
        bodies.push(await text(request));
        response.end();
      },
    );
    await once(server.listen(0, "127.0.0.1"), "listening");
    try {
      await broker.run(["send", "Hook", "hello"]);
      const page = await open(broker, "applications/Hook");
      assert.match(
        await connectEndpoint(page, `https://127.0.0.1:${server.address().port}/hook`),
        /certificate/i,
      );
      await eventually(() => assert.deepEqual(bodies, ["hello"]));
    } finally {
      server.close().closeAllConnections();
    }
  },

  async "says that a grpcs endpoint is down, and delivers once it is trusted"({ site, open }) {
    const [broker] = await Promise.all([site.broker("shop"), site.certify("theirs", ["server"])]);
    const server = site.start("/usr/bin/python3", [GRPCS_SERVER, CERTIFICATE, KEY]);
    const worker = await broker.host("Worker", "e2e_worker");
    await broker.post("Worker", "e2e.Worker/Work", { action: "HOLD" });
    await worker.stop();
    const [, port] = await server.printed(/port (\d+)\./);

    const page = await open(broker, "applications/Worker");
    assert.match(await connectEndpoint(page, `grpcs://127.0.0.1:${port}`), /connect|handshake|certificate/i);
    await server.printed(/worked/);
    await broker.reaches("Worker", ({ handled }) => handled === 1);
  },
});
