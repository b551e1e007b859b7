import { hostname } from "node:os";
import { sees, suite } from "./browser.js";
import { Postgres } from "./postgres.js";

suite("Replication", {
  async "shows the primary, its replicas, and whether commits wait for one"({ site, open }) {
    const database = new Postgres(site);
    await database.startPrimary("db1");
    const broker = await site.broker("shop", `[broker]\nstorage = "${database.url}"\n`, { hasFolder: false });
    const card = (await open(broker)).getByRole("region", { name: "Replication" });
    await sees(card, hostname());
    await sees(card, new URL(database.url).host);
    await sees(card, "Not replicated");

    await database.startReplica("db2");
    await sees(card, "Replica db2");
    await sees(card, /^Asynchronous, .+ behind$/);

    await database.sql("ALTER SYSTEM SET synchronous_standby_names = 'db2'");
    await database.sql("SELECT pg_reload_conf()");
    await sees(card, /^Synchronous, .+ behind$/);
    await sees(card, /^Replicated$/);
  },
});
