"""Runs cluster_workload's services and callers, and a schedule, against a cluster."""

import json
import subprocess
import time

import history
from cluster import wait_until
from machine import run

TICK_MS = 1000


class Workload:
    def __init__(self, cluster, program, scratch):
        self.cluster, self.program = cluster, program
        self.history_file = scratch / "history.txt"
        # The times, as pairs, during which two machines were gone.
        self.outages = []
        # And those during which a disk may have been full.
        self.full_disks = []
        with open(scratch / "workload.log", "w") as log, open(self.history_file, "w") as output:
            self.services = [cluster.spawn([program, "serve", name], stderr=log)
                             for name in ["pages", "pages", "flows", "flows"]]
            self.caller = cluster.spawn([program, "call"], stdin=subprocess.PIPE, stdout=output, stderr=log)
        self.await_progress()
        cluster.waybill("schedule", "add", "ticks", "Pages", '{"page": "ticks"}', "--every", f"{TICK_MS}ms",
                        "--method", "cluster_test.Pages/Tick", "--overlap", "queue", "--catch-up", "all")

    def calls(self):
        return history.parse(self.history_file.read_text())

    def await_progress(self):
        """Waits until a call and a workflow that start from now on have succeeded."""
        since = time.monotonic()

        def both_kinds_succeed():
            if any(process.poll() is not None for process in [self.caller, *self.services]):
                raise RuntimeError("a caller or a service has ended")
            return len({call.is_run for call in self.calls() if call.start > since and call.position}) == 2

        wait_until(both_kinds_succeed, "calls and workflows succeed")

    def finish(self):
        """Ends the calls, and returns the problems."""
        self.caller.stdin.close()
        self.caller.wait(timeout=120)
        self.cluster.waybill("schedule", "pause", "ticks")
        wait_until(self.is_drained, "the queues are empty")
        calls = self.calls()
        names = "".join(f"{name}\n" for name in {"ticks", *(call.page for call in calls)})
        lines = run(self.program, "read", input=names, env=self.cluster.environment).splitlines()
        pages = {name: list(map(int, numbers)) for name, *numbers in map(str.split, lines)}
        schedule = json.loads(self.cluster.waybill("schedule", "show", "ticks", "--json"))
        runs = sum(call.is_run for call in calls)
        print(f"{len(calls) - runs} calls, {runs} workflows and {len(pages['ticks'])} firings; "
              f"{sum(call.error is not None for call in calls)} ended with an error")
        return [*history.check_calls(calls, pages, self.outages, self.full_disks),
                *history.check_firings(pages["ticks"], TICK_MS, schedule["started"]), *self.check_status()]

    def status(self):
        return json.loads(self.cluster.waybill("status", "--json"))

    def is_drained(self):
        return all(application["messages"] == 0 for application in self.status()["applications"])

    def check_status(self):
        status = self.status()
        yield from (f"alarm: {alarm}" for alarm in status["alarms"])
        yield from (f"dead letters: {application['name']} has {application['dead']}"
                    for application in status["applications"] if application["dead"])
