// Real brokers and services, in a scratch folder.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { promisify } from "node:util";

export const PATIENCE_MS = 60_000;

const programPath = (name) => resolve(process.env.WAYBILL_BIN_DIR ?? "build/dev/bin", name);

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
    this.child.kill("SIGKILL");
    await this.ended;
  }
}

class Broker {
  /** For commands and services, if the broker has accounts. */
  token = "";

  constructor(site, node) {
    this.site = site;
    this.node = node;
    this.address = `unix:${node}.sock`;
  }

  /** Started again, it keeps its data and its console's address. */
  async start() {
    const http = this.url ? new URL(this.url).host : "127.0.0.1:0";
    const flags = ["--config", `${this.node}.toml`, "--node", this.node, "--data", this.node];
    this.process = this.site.start("waybill", ["broker", ...flags, "--listen", this.address, "--http", http]);
    [, this.url] = await this.process.printed(/HTTP API are at (http:\/\/[\d.:]+)\D/);
    await this.process.printed(/listening on /);
    return this;
  }

  /** Runs a `waybill` command, and gives its lines of JSON. */
  async run(args, input = "") {
    const flags = ["--broker", this.address, "--json", ...(this.token ? ["--token", this.token] : [])];
    const options = { cwd: this.site.folder, timeout: PATIENCE_MS, maxBuffer: 1 << 28 };
    const running = promisify(execFile)(programPath("waybill"), [...args, ...flags], options);
    running.child.stdin.end(input || undefined);
    return (await running).stdout
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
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

  start(program, args, variables = {}) {
    this.processes.push(
      new Process(program, args, { cwd: this.folder, env: { ...process.env, ...variables } }),
    );
    return this.processes.at(-1);
  }

  broker(node, config = "") {
    this.write(`${node}.toml`, config);
    return new Broker(this, node).start();
  }

  async close() {
    await Promise.all(this.processes.map((each) => each.stop()));
    rmSync(this.folder, { recursive: true });
  }
}
