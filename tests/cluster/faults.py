"""The faults. Each starts on a healthy cluster, and returns once the node has coped. The caller heals."""

import json
import signal
import time

import operations
from cluster import PATRONI_PORT, wait_until
from full_disk import fill_disk
from machine import BROKER, ETCD, PATRONI, POSTGRES_PORT, SUBNET, send_signal
from scene import FREEZE_LIMIT, KILL_LIMIT, Fault

MACHINES = f"{SUBNET}.1-{SUBNET}.3"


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
    if old.sql("SELECT pg_is_in_recovery()").strip() != "f":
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
    Fault("full-disk", FREEZE_LIMIT, fill_disk),
    Fault("upgrade", KILL_LIMIT, operations.upgrade),
    Fault("renew-certificates", KILL_LIMIT, operations.renew_certificates),
    Fault("replace-machine", KILL_LIMIT, operations.replace_machine),
    Fault("long-absence", KILL_LIMIT, operations.stay_away),
    Fault("reinit", KILL_LIMIT, operations.copy_anew),
]
# Runs only when it is named.
UNSAFE = Fault("lose-commits", FREEZE_LIMIT, lose_commits)
