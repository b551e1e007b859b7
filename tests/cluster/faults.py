"""The faults. Each starts on a healthy cluster, and returns once the node has coped. The caller heals."""

import dataclasses
import json
import signal
import subprocess
import time
from collections.abc import Callable

from cluster import PATRONI_PORT, Cluster, wait_until
from machine import BROKER, ETCD, PATRONI, SUBNET, send_signal
from workload import Workload

KILL_LIMIT, FREEZE_LIMIT = 30, 60
POSTGRES_PORT = 10907
MACHINES = f"{SUBNET}.1-{SUBNET}.3"


@dataclasses.dataclass
class Scene:
    cluster: Cluster
    workload: Workload
    # The machine of each role, before the fault.
    roles: dict

    def await_new_primary(self):
        others = self.cluster.others(self.roles["primary"])
        wait_until(lambda: any(map(self.cluster.is_primary, others)), "another machine is the primary")

    def await_new_etcd_leader(self):
        others = self.cluster.others(self.roles["etcd"])
        wait_until(lambda: "StateLeader" in map(self.cluster.etcd_state, others), "etcd has a new leader")


@dataclasses.dataclass
class Fault:
    name: str
    # The longest that a call may wait, in seconds. For an outage it counts from the machines' return.
    limit: int
    inject: Callable[[Scene], None]


def freeze(pids):
    # Twice, for a process that was forked meanwhile.
    for _ in range(2):
        send_signal(pids(), signal.SIGSTOP)


MACHINE_FAULTS = {
    "kill": (KILL_LIMIT, lambda machine: machine.power_off()),
    "freeze": (FREEZE_LIMIT, lambda machine: freeze(machine.all_pids)),
    # Clients still reach it.
    "cut": (FREEZE_LIMIT, lambda machine: machine.drop(f"ip saddr {MACHINES}", f"ip daddr {MACHINES}")),
    "cut-in": (FREEZE_LIMIT, lambda machine: machine.drop(incoming="")),
    "cut-out": (FREEZE_LIMIT, lambda machine: machine.drop(outgoing="")),
}


def machine_fault(kind, role):
    limit, apply = MACHINE_FAULTS[kind]

    def inject(scene):
        machine = scene.roles[role]
        apply(machine)
        if machine is scene.roles["primary"]:
            scene.await_new_primary()
        if machine is scene.roles["etcd"]:
            scene.await_new_etcd_leader()
        scene.workload.await_progress()

    return Fault(f"{kind}:{role}", limit, inject)


def kill_broker(scene):
    scene.roles["broker"].kill(BROKER)
    scene.workload.await_progress()


def freeze_broker(scene):
    freeze(lambda: scene.roles["broker"].pids(BROKER))
    scene.workload.await_progress()


def kill_postgres(scene):
    send_signal(scene.roles["primary"].postgres_pids(), signal.SIGKILL)
    scene.workload.await_progress()


def freeze_postgres(scene):
    """Its machine keeps the broker's connection open."""
    freeze(scene.roles["primary"].postgres_pids)
    scene.await_new_primary()
    scene.workload.await_progress()


def freeze_etcd(scene):
    freeze(lambda: scene.roles["etcd"].pids(ETCD))
    scene.await_new_etcd_leader()
    scene.workload.await_progress()


def leave_old_primary(scene):
    """With its Patroni frozen, the old primary goes on taking writes beside the new one."""
    old = scene.roles["primary"]
    freeze(lambda: [old.services[PATRONI].pid])
    scene.await_new_primary()
    scene.workload.await_progress()
    answer = old.run("setpriv", "--reuid=postgres", "psql", "--host=/var/lib/waybill-patroni",
                     f"--port={POSTGRES_PORT}", "-XAtc", "SELECT pg_is_in_recovery()")
    if answer.strip() != "f":
        raise RuntimeError("the old primary has not stayed one")


def lose_two(survivor_role):
    def inject(scene):
        survivor = scene.roles[survivor_role]
        for machine in scene.cluster.others(survivor):
            machine.power_off()
        start = time.monotonic()
        wait_until(lambda: not scene.cluster.serves(survivor), "the last broker refuses", FREEZE_LIMIT)
        wait_until(lambda: any(call.error and call.end > start for call in scene.workload.calls()),
                   "a call has timed out")
        if scene.cluster.serves(survivor):
            raise RuntimeError("a broker serves without the other two machines")
        scene.workload.outages.append((start, time.monotonic()))

    return Fault(f"lose-two:{survivor_role}-stays", FREEZE_LIMIT, inject)


def upgrade(scene):
    """Follows docs/cluster.md: a new program and renewed files, on one machine after another."""
    cluster = scene.cluster
    cluster.init()
    for machine in sorted(cluster.machines, key=lambda machine: machine is scene.roles["broker"]):
        machine.stop()
        machine.replace_program(cluster.program)
        machine.install_files()
        scene.workload.await_progress()
        cluster.await_health()


def renew_certificates(scene):
    """Does what install.sh does on a running machine, after which every port must show a new certificate."""
    def shown():
        return {ssl_certificate(machine.host, port) for machine in scene.cluster.machines
                for port in range(10905, 10910)}

    old = shown()
    scene.cluster.init()
    for machine in scene.cluster.machines:
        machine.install_files()
        send_signal([machine.services[unit].pid for unit in [PATRONI, BROKER]], signal.SIGHUP)
    wait_until(lambda: not shown() & old, "no port shows an old certificate", 60)


def ssl_certificate(host, port):
    command = ["openssl", "s_client", "-connect", f"{host}:{port}"]
    command += ["-starttls", "postgres"] if port == POSTGRES_PORT else ["-alpn", "h2,http/1.1"]
    printed = subprocess.run(command, input="", capture_output=True, text=True, errors="replace").stdout
    return printed.split("-----BEGIN CERTIFICATE-----")[1].split("-----")[0]


def lose_commits(scene):
    """Turns synchronous replication off, and then loses a primary that is ahead. The check must fail."""
    cluster, primary = scene.cluster, scene.roles["primary"]
    cluster.ask(primary, PATRONI_PORT, "/config", json.dumps({"synchronous_mode": False}))
    wait_until(lambda: not scene.workload.status()["replication"]["replicated"], "the status shows it")
    for replica in cluster.others(primary):
        replica.drop(incoming=f"ip saddr {primary.address} tcp sport {POSTGRES_PORT}")
    for _ in range(3):
        scene.workload.await_progress()
    primary.power_off()
    scene.await_new_primary()
    for replica in cluster.others(primary):
        cluster.ask(replica, PATRONI_PORT, "/config", json.dumps({"synchronous_mode": True}))


FAULTS = [
    *(machine_fault(kind, role) for kind in MACHINE_FAULTS
      for role in ["primary", "synchronous", "broker", "etcd"]),
    machine_fault("kill", "asynchronous"),
    Fault("kill-process:broker", KILL_LIMIT, kill_broker),
    Fault("kill-process:postgres", KILL_LIMIT, kill_postgres),
    Fault("freeze-process:broker", FREEZE_LIMIT, freeze_broker),
    Fault("freeze-process:postgres", FREEZE_LIMIT, freeze_postgres),
    Fault("freeze-process:etcd", FREEZE_LIMIT, freeze_etcd),
    Fault("old-primary", FREEZE_LIMIT, leave_old_primary),
    lose_two("primary"),
    lose_two("asynchronous"),
    Fault("upgrade", KILL_LIMIT, upgrade),
    Fault("renew-certificates", KILL_LIMIT, renew_certificates),
]
# Runs only when it is named.
UNSAFE = Fault("lose-commits", FREEZE_LIMIT, lose_commits)
