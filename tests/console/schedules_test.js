import assert from "node:assert/strict";
import { button, change, dialog, fill, reads, row, sees, slowDoubleClick, submit, suite } from "./browser.js";

suite("Schedules", {
  async "adds a schedule, shows its next times and last runs, and pauses and removes it"({ site, open }) {
    const broker = await site.broker("shop");
    await broker.host("Worker", "e2e_worker");
    const page = await open(broker, "schedules");
    const entries = {
      Name: "nightly",
      Cron: "0 2 1 3 *",
      Zone: "Europe/Berlin",
      To: "Worker",
      Method: "e2e.Worker/Work",
      Payload: '{"action": "FAIL", "note": "no such ledger"}',
    };
    await submit(page, "Add schedule", "Add", { ...entries, Cron: "0 25 * * *" });
    await sees(dialog(page).getByRole("alert"), "25");
    await fill(dialog(page), { ...entries, Zone: "Europe/Berlim" });
    await button(dialog(page), "Add").click();
    await sees(dialog(page).getByRole("alert"), "Europe/Berlim");
    await fill(dialog(page), entries);
    await button(dialog(page), "Add").click();
    await sees(row(page, "nightly"), "0 2 1 3 * (Europe/Berlin)");
    await submit(page, "Add schedule", "Add", entries);
    await sees(dialog(page), "exists already");
    await page.keyboard.press("Escape");

    await page.getByRole("link", { name: "nightly" }).click();
    await sees(page, "It has not fired yet");
    const times = await page
      .locator("time")
      .evaluateAll((all) => all.map(({ dateTime }) => dateTime.slice(4)));
    assert.deepEqual(times, Array(5).fill("-03-01T01:00:00.000Z"));
    await change(page, "Run now", "Run");
    await sees(row(page, "Failed"), "no such ledger");
    await sees(page.getByRole("navigation", { name: "Pages" }), "1 failing");
    await slowDoubleClick(button(page, "Pause"), () => sees(page, "None while it is paused."));
    const [shown] = await broker.run(["schedule", "show", "nightly"]);
    assert.deepEqual([shown.paused, shown.started], [true, 1]);
    await button(page, "Resume").click();
    await page.locator("time").first().waitFor();
    await change(page, "Remove", "Remove");
    await sees(page, "No schedules");
  },

  async "pages through many schedules, and says why one is blocked"({ site, open }) {
    const entry = (name, rest) => `[[schedule]]\nname = "${name}"\nto = "Inbox"\n${rest}\n`;
    const reports = Array.from({ length: 50 }, (_, index) => entry(`report-${index}`, 'every = "100h"'));
    const sweep = entry("sweep", 'every = "100ms"\nmethod = "shop.Inbox/Sweep"\npayload = \'{"days": 3}\'');
    const page = await open(await site.broker("shop", [...reports, sweep].join("")), "schedules");
    await sees(page.getByRole("navigation", { name: "Pages" }), "1 blocked");
    await button(page, "Next").click();
    await sees(row(page, "sweep"), "Blocked");

    await fill(page, { "Schedule's name": "sweep" });
    await button(page, "Open").click();
    await sees(page.getByRole("alert"), "shop.Inbox");
    await reads(page.locator("main button"), ["Pause", "Run now"]);
  },
});
