"""Reads the history that cluster_workload prints, and checks it against the pages that the node has kept."""

import collections
import dataclasses
import math

RUN_PAGE = [1, 2, 3]


@dataclasses.dataclass
class Call:
    page: str
    number: int
    start: float
    end: float = math.inf
    # The place on its page that the handler has reported, from 1.
    position: int | None = None
    error: str | None = None

    @property
    def is_run(self):
        return self.page.startswith("run-")

    @property
    def was_refused(self):
        return "is nearly full" in (self.error or "")

    def overlaps(self, times):
        return any(self.start < end and start < self.end for start, end in times)


def parse(text):
    """The calls in the order of their starts. It passes over a last line that is still being written."""
    calls = {}
    for line in text.split("\n")[:-1]:
        time, event, page, number, detail = line.split(" ", 4)
        if event == "start":
            calls[page, number] = Call(page, int(number), float(time))
            continue
        call = calls[page, number]
        call.end = float(time)
        if event == "ok":
            call.position = int(detail)
        else:
            call.error = detail
    return list(calls.values())


def check_sequence(name, numbers):
    for number, count in collections.Counter(numbers).items():
        if count > 1:
            yield f"doubled: {name} has {number} {count} times"
    for earlier, later in zip(numbers, numbers[1:]):
        if later < earlier:
            yield f"out of order: {name} has {earlier} before {later}"


def check_page(name, calls, numbers):
    """A call that ended with an error may have run, but at most once and in its place."""
    yield from check_sequence(name, numbers)
    sent = set(RUN_PAGE) if calls[0].is_run else {call.number for call in calls}
    for number in sorted(set(numbers) - sent):
        yield f"never sent: {name} has {number}"
    for call in calls:
        if call.was_refused and call.number in numbers:
            yield f"refused and run: {name} has {call.number}"
        if call.position is None:
            continue
        for number in RUN_PAGE if call.is_run else [call.number]:
            if number not in numbers:
                yield f"lost: {name} lacks {number}"
        if call.number in numbers and numbers.index(call.number) + 1 != call.position:
            yield f"changed: {call.number} was confirmed at place {call.position} of {name}, and is not there"


def check_calls(calls, pages, outages=(), full_disks=()):
    """Yields each problem.

    `outages` are the times, as pairs, during which the node must confirm nothing. During `full_disks` it may
    refuse calls.
    """
    by_page = collections.defaultdict(list)
    for call in calls:
        by_page[call.page].append(call)
        if call.end == math.inf:
            yield f"unanswered: {call.page} {call.number}"
        if call.error and not call.overlaps(full_disks if call.was_refused else outages):
            yield f"failed: {call.page} {call.number}: {call.error}"
        if call.position and any(start < call.start and call.end < end for start, end in outages):
            yield f"confirmed without a majority: {call.page} {call.number}"
    for name, page_calls in by_page.items():
        yield from check_page(name, page_calls, pages.get(name, []))


def check_firings(times, interval, started):
    """`times` are those at which a schedule's runs were due. `started` is the node's count of its runs."""
    yield from check_sequence("the schedule", times)
    # Each takeover sets the node's clock anew, so the times may shift a little.
    for earlier, later in zip(times, times[1:]):
        if later - earlier > 1.5 * interval:
            yield f"lost: the schedule has no firing between {earlier} and {later}"
        if 0 < later - earlier < 0.5 * interval:
            yield f"doubled: the schedule has fired at {earlier} and at {later}"
    if len(times) != started or not times:
        yield f"miscounted: the schedule has started {started} runs, and {len(times)} were handled"


def longest_pause(calls, start, end):
    """The longest that any call waited, of those that ended between these times."""
    return max((call.end - call.start for call in calls if start <= call.end < end), default=math.inf)
