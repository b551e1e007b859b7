"""Gathers the pauses of a run, and prints them as the table of docs/cluster.md."""

import collections
import math

COLUMNS = ["Killed", "Frozen", "Cut off, both ways or one"]
COLUMN_OF_KIND = {"kill": 0, "freeze": 1, "cut": 2}
MACHINES = {"primary": "The primary's machine", "synchronous": "The synchronous replica's machine",
            "asynchronous": "The third machine"}
PROCESSES = {"broker": "The active broker's process", "postgres": "The primary's PostgreSQL",
             "etcd": "etcd's leader"}


def cell_of(name, roles):
    """The row and column of a fault, or None. A machine counts by its role in the database."""
    kind, _, role = name.partition(":")
    column = COLUMN_OF_KIND.get(kind.split("-")[0])
    if column is None:
        return None
    if kind.endswith("-process"):
        return PROCESSES[role], column
    return next(row for held, row in MACHINES.items() if roles[held] is roles[role]), column


class Pauses:
    def __init__(self):
        # By cell, or by name for a fault that has none.
        self.longest = collections.defaultdict(float)
        self.names = []
        self.problems = []

    def add(self, fault, roles, seconds):
        key = cell_of(fault.name, roles) or fault.name
        self.longest[key] = max(self.longest[key], seconds)
        self.names.append(fault.name)
        if seconds > fault.limit:
            self.problems.append(f"too slow: {fault.name} paused calls for {seconds:.1f} s of {fault.limit}")

    def text(self, key):
        return f"{math.ceil(self.longest[key])} s" if key in self.longest else ""

    def show(self, planned):
        print("\n| What is lost |", " | ".join(COLUMNS), "|\n| --- |" + " ---: |" * len(COLUMNS))
        for row in [*MACHINES.values(), *PROCESSES.values()]:
            print(f"| {row} |", " | ".join(self.text((row, column)) for column in range(len(COLUMNS))), "|")
        print()
        for name in sorted(key for key in self.longest if isinstance(key, str)):
            print(f"{name}: {self.text(name)}")
        missed = sorted({fault.name for fault in planned} - set(self.names))
        print(f"{len(self.names)} faults have run. Not reached: {', '.join(missed) or 'none'}.")
