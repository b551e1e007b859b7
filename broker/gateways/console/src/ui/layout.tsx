import { Fragment, type ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";

export type Tone = "neutral" | "accent" | "good" | "warn" | "bad";

interface Titled {
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

export function Page({
  title,
  badge,
  lead,
  actions,
  children,
}: Titled & { title: string; badge?: ComponentChildren; lead?: ComponentChildren }) {
  useEffect(() => {
    document.title = `${title} · Waybill`;
  }, [title]);
  return (
    <>
      <header class="page-head">
        <div>
          <div class="row">
            <h1>{title}</h1>
            {badge}
          </div>
          <p class="muted">{lead}</p>
        </div>
        <div class="row">{actions}</div>
      </header>
      {children}
    </>
  );
}

/** Its children reach its edges, as a table should, unless it is `padded`. */
export function Card({ title, actions, padded, children }: Titled & { title?: string; padded?: boolean }) {
  return (
    <section class="card" aria-label={title} tabIndex={-1}>
      {title && (
        <header>
          <h2>{title}</h2>
          <div class="row">{actions}</div>
        </header>
      )}
      {padded ? <div class="padded stack">{children}</div> : children}
    </section>
  );
}

export function Badge({ tone = "neutral", children }: { tone?: Tone; children: ComponentChildren }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Tile({
  name,
  figure,
  note,
  tone,
}: {
  name: string;
  figure: string;
  note: string;
  tone?: Tone;
}) {
  return (
    <div class={`card tile ${tone ?? ""}`}>
      <dt>{name}</dt>
      <dd class="figure">{figure}</dd>
      <dd class="muted">{note}</dd>
    </div>
  );
}

export type Fact = [name: string, value: ComponentChildren];

/** Leaves out the facts that have no value. */
export function Facts({ facts }: { facts: Fact[] }) {
  return (
    <dl class="facts">
      {facts
        .filter(([, value]) => value)
        .map(([name, value], index) => (
          <Fragment key={index}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </Fragment>
        ))}
    </dl>
  );
}

export function Brand() {
  return (
    <div class="brand">
      <img src="icon.svg" alt="" width="28" height="28" />
      Waybill
    </div>
  );
}
