// PostgreSQL servers in a site's folder, on the loopback address.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdirSync, readdirSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";

const VERSIONS = "/usr/lib/postgresql";

/** PostgreSQL refuses to run as root. The signal ends a server if the test dies. */
function unprivileged(program, ...args) {
  const newest = Math.max(...readdirSync(VERSIONS).map(Number));
  const user = process.getuid() === 0 ? ["--reuid=nobody", "--regid=nogroup", "--clear-groups"] : [];
  return [
    "/usr/bin/setpriv",
    [...user, "--pdeathsig=QUIT", join(VERSIONS, `${newest}/bin`, program), ...args],
  ];
}

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return String(port);
}

export class Postgres {
  constructor(site) {
    this.site = site;
    this.folder = join(site.folder, "postgres");
    mkdirSync(this.folder);
    chmodSync(site.folder, 0o711);
    chmodSync(this.folder, 0o777);
  }

  run(...command) {
    return promisify(execFile)(...unprivileged(...command), { cwd: this.folder });
  }

  sql(statement) {
    return this.run("psql", "--no-psqlrc", "--command", statement, this.url);
  }

  /** Gives its URL. */
  async serve(name) {
    const port = await freePort();
    const options = ["-h", "127.0.0.1", "-k", "", "-p", port, "-F", `--cluster_name=${name}`];
    const server = this.site.start(...unprivileged("postgres", "-D", join(this.folder, name), ...options));
    server.stopSignal = "SIGQUIT";
    await server.printed(/ready to accept/);
    return `postgresql://waybill@127.0.0.1:${port}/postgres`;
  }

  async startPrimary(name) {
    await this.run("initdb", "--no-sync", "--username=waybill", "--auth=trust", "--locale=C", "-EUTF8", name);
    this.url = await this.serve(name);
  }

  async startReplica(name) {
    const flags = ["--no-sync", "--write-recovery-conf", "--checkpoint=fast"];
    await this.run("pg_basebackup", ...flags, "--dbname", this.url, "--pgdata", name);
    await this.serve(name);
  }
}
