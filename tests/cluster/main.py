"""Runs calls, workflows and a schedule on three machines through faults, and checks the history."""

import argparse
import itertools
import random
import sys
import time
from pathlib import Path

import history
from cluster import Cluster, scratch_folder
from faults import FAULTS, UNSAFE
from pauses import Pauses
from scene import Scene
from workload import Workload

SHOWN_PROBLEMS = 20
FULL_MINUTES = 30
# Longer than Patroni's ttl, so that a fault which seems harmless at first has time to cause a failover.
SHORTEST_FAULT_SECONDS = 15


def parse_arguments():
    known = {fault.name: fault for fault in [*FAULTS, UNSAFE]}
    parser = argparse.ArgumentParser(prog="./dev cluster", description=__doc__,
                                     epilog="The faults: " + " ".join(known))
    parser.add_argument("programs", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("minutes", type=float, nargs="?", default=FULL_MINUTES,
                        help="how long to run (30); from 30, it goes on until every fault has run")
    parser.add_argument("--faults", nargs="+", choices=known, metavar="NAME",
                        help="run these, once each and in this order")
    parser.add_argument("--previous", type=Path, metavar="PROGRAM",
                        help="the waybill that the machines run until the upgrade (this build's)")
    arguments = parser.parse_args()
    arguments.programs = arguments.programs.resolve()
    arguments.faults = [known[name] for name in arguments.faults or []]
    return arguments


def faults_for(minutes):
    """Yields rounds of all the faults, each in another order."""
    deadline = time.monotonic() + 60 * minutes
    for round_number in itertools.count():
        must_complete = round_number == 0 and minutes >= FULL_MINUTES
        for fault in random.sample(FAULTS, len(FAULTS)):
            if time.monotonic() > deadline and not must_complete:
                return
            yield fault


def run_fault(fault, cluster, workload, roles):
    """Returns the longest pause, the healing included."""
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


def main():
    arguments = parse_arguments()
    with scratch_folder() as scratch:
        cluster = Cluster(arguments.programs / "waybill", scratch)
        cluster.start(arguments.previous or cluster.program)
        workload = Workload(cluster, arguments.programs / "cluster_workload", scratch)
        pauses = Pauses()
        for fault in arguments.faults or faults_for(arguments.minutes):
            roles = cluster.await_health()
            seconds = run_fault(fault, cluster, workload, roles)
            pauses.add(fault, roles, seconds)
            print(f"         paused for {seconds:.1f} s")
        pauses.show(arguments.faults or FAULTS)
        problems = pauses.problems + workload.finish()
        if problems:
            print(*problems[:SHOWN_PROBLEMS], sep="\n")
            sys.exit(f"FAILED with {len(problems)} problems")
    print("Nothing was lost, doubled or out of order.")


if __name__ == "__main__":
    main()
