"""Persistent calls on the three-machine node, beside a RabbitMQ quorum queue on the same three machines."""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

from cluster import Cluster, scratch_folder, wait_until
from machine import ENVIRONMENT, run

ROUNDS = 3
IN_FLIGHT = 1024
CALLS = 100_000
TARGET = 2
SCRIPTS = Path("/usr/lib/rabbitmq/bin")
# The account of peer_bench, from tests/servers/rabbitmq_server.h.
USER, PASSWORD = "waybill", "white-rabbit-1865"
DEFINITIONS = {
    "users": [{"name": USER, "password": PASSWORD, "tags": ""}],
    "vhosts": [{"name": "/"}],
    "permissions": [{"user": USER, "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}],
    "queues": [{"vhost": "/", "name": "quorum", "durable": True, "auto_delete": False,
                "arguments": {"x-queue-type": "quorum", "x-quorum-initial-group-size": 3}}],
}


class RabbitNode:
    def __init__(self, machine, first):
        """It joins the node on the machine `first`."""
        self.machine, self.folder = machine, machine.folder / "rabbitmq"
        self.enter = machine.enter(mounts=False)
        self.folder.mkdir()
        (self.folder / ".erlang.cookie").write_text("bench")
        (self.folder / ".erlang.cookie").chmod(0o600)
        (self.folder / "plugins").write_text("[].\n")
        (self.folder / "rabbitmq.conf").write_text(
            "cluster_formation.peer_discovery_backend = classic_config\n"
            f"cluster_formation.classic_config.nodes.1 = rabbit@{first.host}\n")
        paths = {"CONFIG_FILE": "rabbitmq.conf", "CONFIG_FILES": "none", "CONF_ENV_FILE": "none",
                 "ADVANCED_CONFIG_FILE": "none.config", "ENABLED_PLUGINS_FILE": "plugins",
                 "MNESIA_BASE": "data", "LOG_BASE": "log"}
        self.environment = {
            **ENVIRONMENT, **{f"RABBITMQ_{name}": str(self.folder / path) for name, path in paths.items()},
            "HOME": str(self.folder), "RABBITMQ_NODENAME": f"rabbit@{machine.host}", "RABBITMQ_LOGS": "-",
            "RABBITMQ_USE_LONGNAME": "true", "RABBITMQ_SCHEDULER_BIND_TYPE": "u"}
        with open(self.folder / "output", "w") as log:
            self.process = subprocess.Popen([*self.enter, SCRIPTS / "rabbitmq-server"], stdout=log,
                                            stderr=log, stdin=subprocess.DEVNULL, env=self.environment)

    def await_start(self):
        def has_started():
            if self.process.poll() is not None:
                raise RuntimeError(f"RabbitMQ has ended on {self.machine.host}")
            return "Server startup complete" in (self.folder / "output").read_text()

        wait_until(has_started, "RabbitMQ has started", 240)

    def control(self, *arguments):
        return run(*self.enter, SCRIPTS / "rabbitmqctl", *arguments, env=self.environment)

    def declare_queue(self):
        (self.folder / "definitions.json").write_text(json.dumps(DEFINITIONS))
        self.control("import_definitions", self.folder / "definitions.json")

        def has_three_members():
            queues = json.loads(self.control("list_queues", "online", "--formatter", "json"))
            return queues and len(queues[0]["online"]) == 3

        wait_until(has_three_members, "the queue is on three nodes")


def rounds(measure):
    calls = max(int(CALLS * float(os.environ.get("WAYBILL_BENCH_SCALE", 1))), IN_FLIGHT)
    return [json.loads(measure(calls))["calls_per_second"] for _ in range(ROUNDS)]


def measure_rabbit(cluster, programs):
    first = cluster.machines[0]
    leader = RabbitNode(first, first)
    leader.await_start()
    followers = [RabbitNode(machine, first) for machine in cluster.others(first)]
    for node in followers:
        node.await_start()
    leader.declare_queue()
    command = [*leader.enter, programs / "peer_bench", "rabbitmq-quorum", 5672]
    rates = rounds(lambda calls: run(*command, calls, IN_FLIGHT))
    for node in [*followers, leader]:
        node.control("stop")
        node.process.wait(timeout=120)
    return rates


def measure_waybill(cluster):
    cluster.start(cluster.program)
    rates = rounds(lambda calls: cluster.waybill("bench", "--broker", cluster.environment["WAYBILL_BROKER"],
                                                 "--calls", calls, "--in-flight", IN_FLIGHT))
    # Fails unless commits are still replicated.
    cluster.await_health()
    return rates


def main():
    programs = Path(sys.argv[1]).resolve()
    with scratch_folder() as scratch:
        cluster = Cluster(programs / "waybill", scratch)
        # One after the other, so that neither's background work takes the other's time.
        rabbit_rates = measure_rabbit(cluster, programs)
        rates = {"Waybill on three machines, with TLS": measure_waybill(cluster),
                 "RabbitMQ quorum queue on three nodes": rabbit_rates}
    for name, measured in rates.items():
        print(f"{name:<40}{statistics.median(measured):>8,.0f} calls/s",
              f"({min(measured):,.0f} to {max(measured):,.0f})")
    ours, theirs = map(statistics.median, rates.values())
    print(f"The ratio of the medians is {ours / theirs:.2f}, and must reach {TARGET}.")
    sys.exit(0 if ours >= TARGET * theirs else 1)


if __name__ == "__main__":
    main()
