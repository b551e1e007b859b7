// Real brokers and services, in a scratch folder.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { promisify } from "node:util";

export const PATIENCE_MS = Number(process.env.WAYBILL_PATIENCE_MS ?? 60_000);

const programPath = (name) =>
  isAbsolute(name) ? name : resolve(process.env.WAYBILL_BIN_DIR ?? "build/dev/bin", name);

/** Waits until `check` no longer throws, and gives its result. */
export async function eventually(check) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await pause(50)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

class Process {
  output = "";
  stopSignal = "SIGKILL";

  constructor(program, args, options) {
    this.child = spawn(programPath(program), args, options);
    this.ended = once(this.child, "close");
    for (const stream of [this.child.stdout, this.child.stderr])
      stream.on("data", (text) => (this.output += text));
  }

  printed(pattern) {
    return eventually(
      () => pattern.exec(this.output) ?? Promise.reject(new Error(`no ${pattern} in: ${this.output}`)),
    );
  }

  async stop() {
    this.child.kill(this.stopSignal);
    await this.ended;
  }
}

class Broker {
  /** For commands and services, if the broker has accounts. */
  token;

  constructor(site, node, hasFolder) {
    this.site = site;
    this.node = node;
    this.dataFlags = hasFolder ? ["--data", node] : [];
    this.address = site.authority ? "127.0.0.1:0" : `unix:${node}.sock`;
    this.token = site.adminToken ?? "";
  }

  /** Started again, it keeps its data and its console's address. */
  async start() {
    const http = this.url ? new URL(this.url).host : "127.0.0.1:0";
    const flags = ["--config", `${this.node}.toml`, "--node", this.node, ...this.dataFlags];
    this.process = this.site.start("waybill", ["broker", ...flags, "--listen", this.address, "--http", http]);
    [, this.url] = await this.process.printed(/HTTP API are at (https?:\/\/[\d.:]+)\D/);
    const [, listening] = await this.process.printed(/listening on ([\d.:]*)\D/);
    if (this.site.authority) this.address = listening;
    return this;
  }

  /** Runs a `waybill` command, and gives its lines of JSON. */
  async run(args, input = "") {
    const flags = ["--broker", this.address, "--json", ...(this.token ? ["--token", this.token] : [])];
    const running = this.site.waybill([...args, ...flags]);
    running.child.stdin.end(input || undefined);
    return (await running).stdout
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  }

  /** Calls a method over HTTP, without waiting for its result. Gives the call's id. */
  async post(address, method, request, headers = {}) {
    const response = await fetch(`${this.url}/api/v1/call/${address}/${method}`, {
      method: "POST",
      headers: { "content-type": "application/json", "waybill-wait": "accepted", ...headers },
      body: JSON.stringify(request),
    });
    const answer = await response.json();
    assert.equal(response.status, 202, JSON.stringify(answer));
    return answer.id;
  }

  async status() {
    return (await this.run(["status"]))[0];
  }

  /** Waits until this node has heard that another has the application. */
  knows(node, application) {
    return eventually(async () =>
      assert.ok(
        (await this.status()).nodes.some(
          ({ name, applications }) => name === node && applications.includes(application),
        ),
      ),
    );
  }

  /** Waits until the node's links are exactly these, such as `{ hub: true }` for one that is up. */
  hasLinks(wanted) {
    return eventually(async () => {
      const { links } = await this.status();
      assert.deepEqual(Object.fromEntries(links.map(({ node, up }) => [node, up])), wanted);
    });
  }

  /** Waits until this node has a map of the partitioned application, in which nothing moves. */
  hasSettled(application) {
    return eventually(async () =>
      assert.ok((await this.run(["partition", "list", application])).every(({ moving_to }) => !moving_to)),
    );
  }

  /** Sends "1", "2" and so on. */
  sendNumbers(address, count, ...flags) {
    return this.run(
      ["send", address, "--lines", ...flags],
      Array.from({ length: count }, (_, index) => index + 1).join("\n"),
    );
  }

  /** Starts a service, and waits until the broker knows it. */
  async host(application, program, ...args) {
    const service = this.site.start(program, [...args, "--broker", this.address], {
      WAYBILL_TOKEN: this.token,
    });
    await this.reaches(application, ({ instances }) => instances > 0);
    return service;
  }

  async application(wanted) {
    return (await this.run(["app", "list"])).find(({ name }) => name === wanted);
  }

  reaches(application, condition) {
    return eventually(async () => {
      const found = await this.application(application);
      if (!found || !condition(found)) throw new Error(`not ${condition}: ${JSON.stringify(found)}`);
    });
  }
}

export class Site {
  folder = mkdtempSync(join(tmpdir(), "waybill-console-"));
  processes = [];

  write(name, text) {
    writeFileSync(join(this.folder, name), text, { mode: 0o600 });
  }

  read(name) {
    return readFileSync(join(this.folder, name), "utf8");
  }

  get environment() {
    return { ...process.env, ...(this.authority && { WAYBILL_CA: this.authority }) };
  }

  waybill(args) {
    const options = { cwd: this.folder, env: this.environment, timeout: PATIENCE_MS, maxBuffer: 1 << 28 };
    return promisify(execFile)(programPath("waybill"), args, options);
  }

  /** Makes an authority in `folder`, with a certificate for each node and the admin "ops". Gives their configuration. */
  async certify(folder, nodes) {
    const flags = nodes.flatMap((node) => ["--node", `${node}=127.0.0.1`]);
    return (await this.waybill(["certs", folder, ...flags, "--admin", "ops"])).stdout;
  }

  /** Starts brokers that speak only TLS, and have no links yet. */
  async tlsBrokers(...nodes) {
    const config = await this.certify("secrets", nodes);
    this.authority = "secrets/ca.pem";
    this.adminToken = this.read("secrets/accounts/ops.token").trim();
    return Promise.all(nodes.map((node) => this.broker(node, config)));
  }

  /** Starts brokers, and links each to the next through the admin API. */
  async chain(...nodes) {
    const brokers = await Promise.all(nodes.map((node) => this.broker(node)));
    for (const [index, next] of brokers.slice(1).entries()) {
      await next.run(["node", "link", nodes[index]]);
      await brokers[index].run(["node", "add", next.node, "--address", next.address, "--link", nodes[index]]);
    }
    for (const end of [brokers[0], brokers.at(-1)]) {
      await eventually(async () =>
        assert.equal((await end.status()).nodes.filter(({ reachable }) => reachable).length, nodes.length),
      );
    }
    return brokers;
  }

  start(program, args, variables = {}) {
    this.processes.push(
      new Process(program, args, { cwd: this.folder, env: { ...this.environment, ...variables } }),
    );
    return this.processes.at(-1);
  }

  broker(node, config = "", { hasFolder = true } = {}) {
    this.write(`${node}.toml`, config);
    return new Broker(this, node, hasFolder).start();
  }

  async close() {
    await Promise.all(this.processes.map((each) => each.stop()));
    rmSync(this.folder, { recursive: true });
  }
}
