// Linking and unlinking. The brokers at both ends of a link must declare it, so each change goes to both where it can,
// and then reports what has become of the link.
import { Admin } from "../../api/admin";
import { Concerns, hasCode, isOutage } from "../../api/http";
import type { Link, Status } from "../../api/types";
import { notify } from "../../ui/notices";
import { errorText } from "../../ui/states";
import {
  addressOf,
  isFleet,
  isLinkInFile,
  isReachable,
  isRefusedByOtherEnd,
  linkTo,
  nearAndFar,
  problemOf,
  revisionOf,
} from "./links";

// A broker dials again within 3.2 s.
const SETTLING = { patienceMs: 6000, pauseMs: 100 };

/** The status of the broker that serves the console, through which every request goes. */
export const homeStatus = () => new Admin("").status();

/** The node's status, once its link to `other` meets the condition or has had time to. */
async function statusOnce(node: string, other: string, condition: (link?: Link) => boolean) {
  for (const deadline = performance.now() + SETTLING.patienceMs; ;) {
    const status = await new Admin(node).status();
    if (condition(linkTo(status, other)) || performance.now() > deadline) return status;
    await new Promise((resolve) => setTimeout(resolve, SETTLING.pauseMs));
  }
}

export interface NewLink {
  from: string;
  to: string;
  /** These two are what `from` is to know of `to`. */
  address?: string;
  leaf?: boolean;
}

function concernsAbout({ from, to, address }: NewLink, near: Status, far?: Status) {
  const before = addressOf(near, to);
  if (address && before && address !== before)
    return [`${from} knows ${to} at ${before}. This replaces that address with ${address}.`];
  if (far && !address && !before && !addressOf(far, from))
    return [
      `Neither ${from} nor ${to} has an address for the other, so nobody can dial. Give the address of ${to}.`,
    ];
  return [];
}

async function reportLink({ from, to }: NewLink, isDialledOrTold: boolean) {
  // A link that only this end declares is settled by the first failed dial.
  const isSettled = (link?: Link) =>
    !!link?.up || (!isDialledOrTold && (!link?.address || !!link.last_error));
  const status = await statusOnce(from, to, isSettled);
  const made = linkTo(status, to);
  if (made?.up) return notify(`Linked ${from} and ${to}. The link is up.`);
  const nextStep = `It comes up once ${to} declares it too, as with “waybill node link ${from}”.`;
  const problem = made && !isRefusedByOtherEnd(made) ? problemOf(status, made) : "";
  notify(
    `${from} declares the link to ${to}, which is down. ${problem} ${isDialledOrTold ? "" : nextStep}`,
    "warn",
  );
}

export async function link(wanted: NewLink, insists: boolean) {
  const { from, to, address, leaf } = wanted;
  const admin = new Admin(from);
  const [home, near] = await Promise.all([homeStatus(), admin.status()]);
  // Under TLS, a node may be in reach and still refuse this broker's requests.
  const far = isReachable(home, to) ? await new Admin(to).status().catch(() => undefined) : undefined;
  const concerns = concernsAbout(wanted, near, far);
  if (concerns.length && !insists) throw new Concerns(concerns);

  if (address || leaf !== undefined)
    await admin.change("add_node", { name: to, address, leaf }, { if_revision: revisionOf(near, to) });
  await admin.change("link", { from, to });
  if (isFleet(to)) return notify(`Linked ${from} to the fleet ${to}, whose members may now dial in.`);
  if (far) await new Admin(to).change("link", { from: to, to: from });
  if (far && !address && !addressOf(near, to) && !addressOf(far, from))
    return notify(
      `${from} and ${to} declare the link, which stays down until one has the other's address.`,
      "warn",
    );
  await reportLink(wanted, !!far || near.refused_nodes.includes(to));
}

/**
 * Makes a change at `far` that ends its link to `near`. If the answer would have come over that link it is lost, and
 * `near` tells whether the change was made.
 */
export async function endLinkAt(far: string, near: string, change: () => Promise<unknown>) {
  try {
    await change();
  } catch (error) {
    if (!isOutage(error)) throw error;
    if (!isRefusedByOtherEnd(linkTo(await statusOnce(near, far, isRefusedByOtherEnd), far))) throw error;
  }
}

/** False if that end declares no such link by name. */
const removeEnd = (from: string, to: string) =>
  new Admin(from).change("link", { from, to, remove: true }).then(
    () => true,
    (error) => (hasCode(error, "NOT_FOUND") ? false : Promise.reject(error)),
  );

/** Gives the reason if `far` still declares the link. */
async function removeFarEnd(home: Status, near: string, far: string) {
  if (!isReachable(home, far)) return "it is out of reach";
  return endLinkAt(far, near, () => removeEnd(far, near)).then(() => "", errorText);
}

/** The far end goes first, since the link may be the only way to it. */
export async function unlink(ends: [string, string], insists: boolean) {
  const home = await homeStatus();
  const [near, far] = nearAndFar(home, ends);
  if (isLinkInFile(await new Admin(near).status(), far))
    throw new Error(
      `The link between ${near} and ${far} is in the configuration file of ${near}; change it there.`,
    );
  const whyNot = await removeFarEnd(home, near, far);
  if (whyNot && isReachable(home, far) && !insists)
    throw new Concerns([
      `${far} keeps its end of the link: ${whyNot}`,
      `Only the end at ${near} can be removed.`,
    ]);
  const removed = await removeEnd(near, far);
  if (!whyNot) return notify(`Unlinked ${near} and ${far} at both ends.`);
  if (!removed)
    throw new Error(`${near} does not declare this link by name, and ${far} was not changed: ${whyNot}`);
  notify(
    `Unlinked ${far} at ${near} only. ${far} may still declare the link, and go on dialling: ${whyNot}`,
    "warn",
  );
}
