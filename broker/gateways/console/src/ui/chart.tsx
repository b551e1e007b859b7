import { useEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import type { Sample } from "../session/samples";
import { themeEvents } from "../session/theme";
import { clock, compact } from "../text/quantities";
import { Card, type Tone } from "./layout";
import { useWidth } from "./width";

const HEIGHT = 170;
const MIN_SPAN_S = 30;
// A longer silence, as from a hidden tab or a stopped broker, breaks the line.
const MAX_GAP_MS = 10_000;

export interface Series {
  name: string;
  tone: Tone;
  valueOf: (sample: Sample) => number | undefined;
}

// A canvas knows nothing of CSS, so it looks the theme's colours up whenever it draws.
const colour = (name: string) => () =>
  getComputedStyle(document.documentElement)
    .getPropertyValue(`--${name === "neutral" ? "muted" : name}`)
    .trim();

function optionsFor(series: Series[], onHover: (atMs?: number) => void): uPlot.Options {
  const axis = { stroke: colour("muted"), font: "11px Inter, sans-serif", ticks: { show: false } };
  const line = ({ tone }: Series): uPlot.Series => ({
    stroke: colour(tone),
    fill: () => `color-mix(in srgb, ${colour(tone)()} 7%, transparent)`,
    width: 1.75,
    points: { show: false },
  });
  return {
    width: 0,
    height: HEIGHT,
    padding: [8, 24, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    scales: {
      x: { range: (_, first, last) => [Math.min(first, last - MIN_SPAN_S), last] },
      y: { range: (_, _least, most) => [0, Math.max(most * 1.15, 4)] },
    },
    axes: [
      {
        ...axis,
        size: 26,
        space: 100,
        grid: { show: false },
        values: (_, ticks) => ticks.map((at) => clock(at * 1000)),
      },
      {
        ...axis,
        size: 42,
        space: 32,
        grid: { stroke: colour("line"), width: 1 },
        values: (_, ticks) => ticks.map(compact),
      },
    ],
    series: [{}, ...series.map(line)],
    hooks: {
      setCursor: [
        ({ cursor: { idx }, data: [times] }) => onHover(idx == null ? undefined : (times[idx] ?? 0) * 1000),
      ],
    },
  };
}

function dataFor(series: Series[], samples: Sample[]): uPlot.AlignedData {
  const points = samples.flatMap((sample, index) => {
    const point = { atMs: sample.atMs, values: series.map(({ valueOf }) => valueOf(sample) ?? null) };
    const afterGap = sample.atMs - (samples[index - 1] ?? sample).atMs > MAX_GAP_MS;
    return afterGap ? [{ atMs: sample.atMs - MAX_GAP_MS, values: [] }, point] : [point];
  });
  return [
    points.map(({ atMs }) => atMs / 1000),
    ...series.map((_, index) => points.map(({ values }) => values[index] ?? null)),
  ];
}

/** `series` must be a constant. The legend has the newest values, or those under the pointer. */
export function Chart({ title, series, samples }: { title: string; series: Series[]; samples: Sample[] }) {
  const frame = useRef<HTMLDivElement>(null);
  const width = useWidth(frame);
  const [plot, setPlot] = useState<uPlot>();
  const [hoveredMs, setHoveredMs] = useState<number>();

  useEffect(() => {
    const made = new uPlot(optionsFor(series, setHoveredMs), dataFor(series, []), frame.current ?? undefined);
    setPlot(made);
    const redraw = () => made.redraw();
    themeEvents.addEventListener("change", redraw);
    return () => {
      themeEvents.removeEventListener("change", redraw);
      made.destroy();
    };
  }, [series]);
  useEffect(() => plot?.setSize({ width, height: HEIGHT }), [plot, width]);
  useEffect(() => plot?.setData(dataFor(series, samples)), [plot, series, samples]);

  const sample = samples.findLast(({ atMs }) => hoveredMs === undefined || atMs <= hoveredMs + 1);
  const legend = series.map(({ name, tone, valueOf }) => (
    <li key={name} class={tone}>
      {name} <b>{compact((sample && valueOf(sample)) ?? 0)}</b>
    </li>
  ));
  return (
    <Card title={title} padded>
      <div ref={frame} class="chart" aria-hidden="true" />
      <ul class="row legend">{legend}</ul>
    </Card>
  );
}
