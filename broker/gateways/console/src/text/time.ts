// The time by the clock of the broker in view. The browser's own may be wrong.
let aheadOfBrowserMs = 0;

/** Zero, from a node of release 0.1, leaves only the browser's clock. */
export function setBrokerTime(unixMs: number) {
  aheadOfBrowserMs = unixMs && unixMs - Date.now();
}

export const brokerNow = () => Date.now() + aheadOfBrowserMs;
