// Where the user is, kept in the URL's fragment as #/PAGE/ITEM?PARAMETERS, so that every view has a link.
import { useEffect, useState } from "preact/hooks";

export interface Place {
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

function currentPlace(): Place {
  const [, page = "", item = "", query = ""] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { page, item: decoded(item), parameters: new URLSearchParams(query) };
}

/** A link within the console. It stays with the node in view, unless `parameters` name another. */
export function href(page: string, item = "", parameters: Record<string, string> = {}) {
  const all = { node: currentPlace().parameters.get("node") ?? "", ...parameters };
  const query = new URLSearchParams(Object.entries(all).filter(([, value]) => value)).toString();
  return `#/${page}${item && `/${encodeURIComponent(item)}`}${query && `?${query}`}`;
}

export function go(...destination: Parameters<typeof href>) {
  location.hash = href(...destination);
}

export function usePlace() {
  const [place, setPlace] = useState(currentPlace);
  useEffect(() => {
    const update = () => setPlace(currentPlace());
    addEventListener("hashchange", update);
    update();
    return () => removeEventListener("hashchange", update);
  }, []);
  return place;
}
