"""Turns the contest's lines, on standard input, into Markdown tables and an SVG chart.

It exits with 1 if a ratio misses what it must reach.
"""
import json
import sys
from collections import defaultdict
from html import escape
from statistics import median
from typing import NamedTuple, Optional

ROW_HEIGHT = 22
LABEL_WIDTH = 190
BAR_WIDTH = 380

TITLES = {
    "persistent": "Persistent, 1,024 in flight",
    "direct": "Direct, 256 in flight",
    "persistent-lone": "Persistent, one at a time",
    "direct-lone": "Direct, one at a time",
    "transient-lone": "Transient, one at a time",
    "large": "Persistent, 64 KiB, 128 in flight",
    "connections": "Direct, 1,000 connections",
    "results": "Persistent with a result and an idempotency key",
    "http": "Durable call with its result, HTTP, 64 connections",
    "grpc": "Plain gRPC caller, direct, 256 in flight",
    "backlog": "Draining a backlog",
}


class Target(NamedTuple):
    """For Waybill's median over that of `against`: at most this for a latency, and else at least."""
    against: str
    must: Optional[float] = None
    aim: Optional[float] = None


TARGETS = {
    "persistent": Target("Redis Streams", 3.5, 5),
    "direct": Target("NATS", 1.2, 1.5),
    "persistent-lone": Target("Redis Streams", 1.2, 1),
    "direct-lone": Target("NATS", 1, 0.8),
    "transient-lone": Target("Waybill, direct", 1),
    "large": Target("dd", 0.6, 0.8),
    "connections": Target("NATS", 1),
    "results": Target("Waybill, plain persistent", 0.5),
    "http": Target("Restate", 12, 20),
    "grpc": Target("gRPC (no broker)"),
    "backlog": Target("Waybill, no keys"),
}


def read_runs(lines):
    """Gives the runs of each system for each workload, in the order in which they came."""
    workloads = defaultdict(lambda: defaultdict(list))
    for run in map(json.loads, lines):
        result = run["result"]
        result["cpu_us"] = 1e6 * run["cpu_seconds"] / result["calls"]
        if "loop_seconds" in run:
            result["loop_us"] = 1e6 * run["loop_seconds"] / result["calls"]
        workloads[run["workload"]][run["system"]].append(result)
    return workloads


def is_latency(workload):
    return workload.endswith("-lone")


def median_of(runs, field):
    return median(run[field] for run in runs)


def score(workload, runs):
    return median_of(runs, "p50_us" if is_latency(workload) else "calls_per_second")


def cell(runs, field, digits):
    return f"{median_of(runs, field):,.{digits}f}" if field in runs[0] else ""


def rate_cell(workload, runs):
    rate = median_of(runs, "calls_per_second")
    return f"{rate:,.0f}" + (f" ({rate * 65536 / 1e6:,.0f} MB/s)" if workload == "large" else "")


def table(workloads):
    yield ("| Workload | System | Calls/s | Slowest and fastest round | p50, µs | p99, µs | CPU per call, µs "
           "| Broker's loop per call, µs |")
    yield "| --- | --- | ---: | ---: | ---: | ---: | ---: | ---: |"
    for workload, systems in workloads.items():
        title = TITLES[workload]
        for system, runs in systems.items():
            rates = [run["calls_per_second"] for run in runs]
            yield (f"| {title} | {system} | {rate_cell(workload, runs)} | {min(rates):,} to {max(rates):,} "
                   f"| {cell(runs, 'p50_us', 0)} | {cell(runs, 'p99_us', 0)} "
                   f"| {cell(runs, 'cpu_us', 1)} | {cell(runs, 'loop_us', 1)} |")
            title = ""


def ratios(workloads):
    """Gives the ratio of each workload for which both sides have run."""
    return {name: score(name, systems["Waybill"]) / score(name, systems[TARGETS[name].against])
            for name, systems in workloads.items()
            if "Waybill" in systems and TARGETS[name].against in systems}


def is_missed(workload, ratio):
    must = TARGETS[workload].must
    return must is not None and (ratio > must if is_latency(workload) else ratio < must)


def ratio_table(ratio_of):
    yield "| Workload | Against | Ratio of medians | Must reach | Aim | Met |"
    yield "| --- | --- | ---: | ---: | ---: | --- |"
    for workload, ratio in ratio_of.items():
        against, must, aim = TARGETS[workload]
        figure, bound = ("p50", "at most ") if is_latency(workload) else ("calls/s", "")
        must_text = f"{bound}{must}" if must else ""
        verdict = "" if must is None else "no" if is_missed(workload, ratio) else "yes"
        yield (f"| {TITLES[workload]} | {against}, {figure} | {ratio:.2f} | {must_text} | {aim or ''} "
               f"| {verdict} |")


def bars(workload, systems, top):
    unit = "p50 in µs; shorter is better" if is_latency(workload) else "calls a second; longer is better"
    values = {system: score(workload, runs) for system, runs in systems.items()}
    yield f'<text x="12" y="{top}"><tspan font-weight="bold">{TITLES[workload]}</tspan> ({unit})</text>'
    for row, (system, value) in enumerate(values.items(), 1):
        y = top + row * ROW_HEIGHT
        width = BAR_WIDTH * value / max(values.values())
        colour = "#2563eb" if system.startswith("Waybill") else "#9ca3af"
        yield f'<text x="{LABEL_WIDTH}" y="{y}" text-anchor="end">{escape(system)}</text>'
        yield f'<rect x="{LABEL_WIDTH + 8}" y="{y - 13}" width="{width:.0f}" height="16" fill="{colour}"/>'
        yield f'<text x="{LABEL_WIDTH + width + 14:.0f}" y="{y}">{value:,.0f}</text>'


def chart(workloads):
    shapes, top = [], ROW_HEIGHT + 4
    for workload, systems in workloads.items():
        shapes += bars(workload, systems, top)
        top += (len(systems) + 2) * ROW_HEIGHT
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LABEL_WIDTH + BAR_WIDTH + 90}" '
        f'height="{top - ROW_HEIGHT}" font-family="sans-serif" font-size="13" fill="#111827">',
        '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])


def main():
    workloads = read_runs(sys.stdin)
    if not workloads:
        sys.exit("no run has finished")
    print("\n".join(table(workloads)))
    with open(sys.argv[1], "w", encoding="utf-8") as file:
        file.write(chart(workloads))
    ratio_of = ratios(workloads)
    print("", *ratio_table(ratio_of), sep="\n", flush=True)
    missed = [workload for workload, ratio in ratio_of.items() if is_missed(workload, ratio)]
    if missed:
        sys.exit("short of what they must reach: " + ", ".join(missed))


if __name__ == "__main__":
    main()
