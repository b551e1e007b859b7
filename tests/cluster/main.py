"""Runs calls, workflows and a schedule on three machines through faults, and checks the history."""

import argparse
import itertools
import random
import sys
import time
from pathlib import Path

import history
from cluster import Cluster, scratch_folder
from faults import FAULTS, UNSAFE, Scene
from workload import Workload

SHOWN_PROBLEMS = 20
# Longer than Patroni's ttl, so that a fault which seems harmless at first has time to cause a failover.
SHORTEST_FAULT_SECONDS = 20


def parse_arguments():
    known = {fault.name: fault for fault in [*FAULTS, UNSAFE]}
    parser = argparse.ArgumentParser(prog="./dev cluster", description=__doc__,
                                     epilog="The faults: " + " ".join(known))
    parser.add_argument("programs", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("minutes", type=float, nargs="?", default=30, help="no fault starts after this (30)")
    parser.add_argument("--faults", nargs="+", choices=known, metavar="NAME",
                        help="run these, once each and in this order")
    parser.add_argument("--previous", type=Path, metavar="PROGRAM",
                        help="the waybill that the machines run until the upgrade (this build's)")
    arguments = parser.parse_args()
    arguments.programs = arguments.programs.resolve()
    arguments.faults = [known[name] for name in arguments.faults or []]
    return arguments


def run_fault(fault, cluster, workload):
    """Returns the longest pause, the healing included."""
    roles = cluster.await_health()
    start = time.monotonic()
    holders = ", ".join(f"{role} {machine.host}" for role, machine in roles.items())
    print(f"{time.strftime('%T')} {fault.name}, with {holders}")
    fault.inject(Scene(cluster, workload, roles))
    while time.monotonic() < start + SHORTEST_FAULT_SECONDS:
        workload.await_progress()
    for machine in cluster.machines:
        machine.heal()
    workload.await_progress()
    cluster.await_health()
    workload.await_progress()
    calls = workload.calls()
    if workload.outages and workload.outages[-1][0] > start:
        returned = workload.outages[-1][1]
        return min(call.end for call in calls if call.position and call.end > returned) - returned
    return history.longest_pause(calls, start, time.monotonic())


def report(planned, pauses):
    """Prints the pauses, and returns those that are too long as problems."""
    problems = []
    print(f"\n{'FAULT':<30}{'TIMES':>6}{'LONGEST PAUSE':>15}{'LIMIT':>8}")
    for fault in {fault.name: fault for fault in planned}.values():
        measured = pauses.get(fault.name, [])
        longest = f"{max(measured):.1f} s" if measured else "not reached"
        print(f"{fault.name:<30}{len(measured):>6}{longest:>15}{fault.limit:>6} s")
        if max(measured, default=0) > fault.limit:
            problems.append(f"too slow: {fault.name} paused calls for {longest}")
    return problems


def main():
    arguments = parse_arguments()
    rounds = (random.sample(FAULTS, len(FAULTS)) for _ in itertools.count())
    with scratch_folder() as scratch:
        cluster = Cluster(arguments.programs / "waybill", scratch)
        cluster.start(arguments.previous or cluster.program)
        workload = Workload(cluster, arguments.programs / "cluster_workload", scratch)
        deadline = time.monotonic() + 60 * arguments.minutes
        pauses = {}
        for fault in arguments.faults or itertools.chain.from_iterable(rounds):
            if time.monotonic() > deadline:
                break
            pauses.setdefault(fault.name, []).append(run_fault(fault, cluster, workload))
            print(f"         paused for {pauses[fault.name][-1]:.1f} s")
        problems = report(arguments.faults or FAULTS, pauses) + workload.finish()
        if problems:
            print(*problems[:SHOWN_PROBLEMS], sep="\n")
            sys.exit(f"FAILED with {len(problems)} problems")
    print("Nothing was lost, doubled or out of order.")


if __name__ == "__main__":
    main()
