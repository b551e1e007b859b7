"""Turns the contest's lines, on standard input, into a Markdown table of medians and an SVG chart."""
import json
import sys
from collections import defaultdict
from html import escape
from statistics import median

ROW_HEIGHT = 22
LABEL_WIDTH = 190
BAR_WIDTH = 380


def read_runs(lines):
    """Gives the runs of each system for each workload, in the order in which they came."""
    workloads = defaultdict(lambda: defaultdict(list))
    for run in map(json.loads, lines):
        result = run["result"]
        result["cpu_us"] = 1e6 * run["cpu_seconds"] / result["calls"]
        workloads[run["delivery"], run["in_flight"]][run["system"]].append(result)
    return workloads


def title_of(delivery, in_flight):
    return f"{delivery.capitalize()}, " + ("one at a time" if in_flight == 1 else f"{in_flight:,} in flight")


def median_of(runs, field):
    return median(run[field] for run in runs)


def table(workloads):
    yield "| Workload | System | Calls/s | Slowest and fastest round | p50, µs | p99, µs | CPU per call, µs |"
    yield "| --- | --- | ---: | ---: | ---: | ---: | ---: |"
    for workload, systems in workloads.items():
        title = title_of(*workload)
        for system, runs in systems.items():
            rates = [run["calls_per_second"] for run in runs]
            yield (f"| {title} | {system} | {median(rates):,.0f} | {min(rates):,} to {max(rates):,} "
                   f"| {median_of(runs, 'p50_us'):,.0f} | {median_of(runs, 'p99_us'):,.0f} "
                   f"| {median_of(runs, 'cpu_us'):,.1f} |")
            title = ""


def bars(workload, systems, top):
    is_latency = workload[1] == 1
    unit = "p50 in µs; shorter is better" if is_latency else "calls a second; longer is better"
    values = {system: median_of(runs, "p50_us" if is_latency else "calls_per_second")
              for system, runs in systems.items()}
    yield f'<text x="12" y="{top}"><tspan font-weight="bold">{title_of(*workload)}</tspan> ({unit})</text>'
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


if __name__ == "__main__":
    main()
