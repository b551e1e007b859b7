// Where the user is, kept in the URL's fragment as #/PAGE/ITEM?PARAMETERS, so that every view has a link.
import { useEffect, useState } from "preact/hooks";

export interface PageLocation {
  page: string;
  item: string;
  parameters: URLSearchParams;
}

function decoded(part: string) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export function currentLocation(): PageLocation {
  const [, page = "", item = "", query = ""] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { page, item: decoded(item), parameters: new URLSearchParams(query) };
}

/** A link within the console. It stays with the node in view, unless `parameters` name another. */
export function href(page: string, item = "", parameters: Record<string, string> = {}) {
  const all = { node: currentLocation().parameters.get("node") ?? "", ...parameters };
  const query = new URLSearchParams(Object.entries(all).filter(([, value]) => value)).toString();
  return `#/${page}${item && `/${encodeURIComponent(item)}`}${query && `?${query}`}`;
}

export function go(...destination: Parameters<typeof href>) {
  location.hash = href(...destination);
}

export function useLocation() {
  const [place, setPlace] = useState(currentLocation);
  useEffect(() => {
    const update = () => setPlace(currentLocation());
    addEventListener("hashchange", update);
    update();
    return () => removeEventListener("hashchange", update);
  }, []);
  return place;
}
