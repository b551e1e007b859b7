// Everything can be read and reached, on a phone and with the keyboard.
import assert from "node:assert/strict";
import { button, fill, sees, suite } from "./browser.js";
import { eventually } from "./processes.js";

const PHONE = { width: 375, height: 667 };

/** The texts of the controls, badges and cells that reach past the screen's side, or are cut short. */
const cutOff = (page) =>
  page.evaluate(() =>
    [...document.querySelectorAll("nav a, main :is(a, button, input, select, .badge, td)")]
      .filter((element) => {
        const { left, right, width } = element.getBoundingClientRect();
        const isCut = element.matches("td") && element.scrollWidth > element.clientWidth + 1;
        return width > 0 && (left < 0 || right > document.documentElement.clientWidth || isCut);
      })
      .map((element) => element.ariaLabel ?? element.innerText),
  );

suite("Screens", {
  async "fits every page on a phone"({ site, open }) {
    const broker = await site.broker("shop");
    await broker.host("Worker", "e2e_worker");
    const note = "the printer on the second floor has had no paper since the morning";
    const id = await broker.post("Worker", "e2e.Worker/Work", { account: "c-7", action: "FAIL", note });
    await broker.run(["send", "Inbox", note]);
    await broker.run(["node", "add", "hub", "--address", "unix:hub.sock", "--link", "shop"]);
    await broker.run([
      "route",
      "add",
      "spread",
      "--match",
      "to_application=Votes,from_application=Gate",
      "--to",
      "Inbox@hub",
    ]);
    await broker.host("Parcels", "parcels_service");
    await broker.post("Parcels", "parcels.Parcels/Ship", { id: "p-1", count: 1 });
    await broker.run(["schedule", "add", "nightly", "Inbox", note, "--cron", "0 2 * * *"]);
    await broker.run(["schedule", "run", "nightly"]);
    const page = await open(broker);
    await page.setViewportSize(PHONE);
    const texts = {
      overview: "Worker",
      applications: "Worker",
      "applications/Worker": "Connected for",
      queues: "Inbox",
      "queues/Inbox": note,
      dead: note,
      workflows: "Parcels",
      "workflows/Parcels": "p-1",
      "workflows/Parcels?key=p-1": "Wait for Approve",
      "events/orders.*": "No event so far",
      sagas: "No running sagas",
      schedules: "nightly",
      "schedules/nightly": note,
      network: "unix:hub.sock",
      services: "SquareLater",
      search: id,
      [`search/${id}`]: '"note"',
      routes: "spread",
    };
    for (const [place, text] of Object.entries(texts)) {
      await page.goto(`${broker.url}/#/${place}`);
      await page.getByRole("main").getByText(text).first().waitFor({ state: "attached" });
      await eventually(async () => assert.deepEqual(await cutOff(page), [], place));
    }
    await fill(page, { To: "Votes", From: "Gate" });
    await button(page, "Explain").click();
    await sees(page, "Out of reach for now");
    assert.deepEqual(await cutOff(page), []);
  },

  async "scrolls the page for a swipe on the graph"({ site, open, context }) {
    const page = await open(await site.broker("shop"), "network");
    await page.setViewportSize(PHONE);
    const session = await context.newCDPSession(page);
    await session.send("Emulation.setTouchEmulationEnabled", { enabled: true });
    const { x, y } = await page.locator(".graph").boundingBox();
    const touch = (type, ...touchPoints) => session.send("Input.dispatchTouchEvent", { type, touchPoints });
    const start = { x: x + 20, y: Math.min(y + 150, PHONE.height - 10) };
    await touch("touchStart", start);
    for (let step = 1; step <= 6; step++) await touch("touchMove", { x: start.x, y: start.y - 20 * step });
    await touch("touchEnd");
    await page.waitForFunction(() => scrollY > 0);
  },

  async "shows the skip link when it has the focus"({ site, open }) {
    const page = await open(await site.broker("shop"));
    await sees(page, "No applications yet");
    await page.keyboard.press("Tab");
    assert.ok((await button(page, "Skip to the content").boundingBox()).y >= 0);
    await page.keyboard.press("Enter");
    await page.locator("main:focus").waitFor();
  },
});
