"""The fault `full-disk`. One machine's database is on a tmpfs for it, whose size can change."""

import subprocess
import time

from cluster import wait_until
from machine import PATRONI, REPORT

FOLDER, COPY = "/var/lib/waybill-patroni", "/var/lib/copy"
MIB = 1 << 20
# The disk_reserve that `waybill cluster init` writes.
RESERVE = 1024 * MIB
# A tmpfs takes memory only for what it holds.
LARGE = 16 * RESERVE
ROOM = 48 * MIB
MESSAGE = "x" * (MIB // 4) + "\n"


def move_database(scene, machine, replace_folder):
    machine.stop([PATRONI, REPORT])
    machine.run("sh", "-ec", f"cp -a {FOLDER} {COPY}; {replace_folder}; cp -aT {COPY} {FOLDER}; rm -r {COPY}")
    scene.workload.await_progress()
    scene.cluster.await_health()


def make_primary(scene, machine):
    while (roles := scene.cluster.await_health())["primary"] is not machine:
        roles["primary" if roles["synchronous"] is machine else "synchronous"].stop([PATRONI])
        scene.workload.await_progress()


def resize(machine, size):
    machine.run("mount", "-o", f"remount,size={size}", FOLDER)


def free_bytes(workload, machine):
    reports = workload.status()["replication"]["machines"]
    return next(report.get("disk_free_bytes", 0) for report in reports if report["name"] == machine.host)


def send(cluster, application, count=1):
    """Returns whether all were taken. Only a full disk may refuse them."""
    sender = cluster.spawn([cluster.program, "send", application, "--lines"], stdin=subprocess.PIPE,
                           stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    error = sender.communicate(MESSAGE * count)[1]
    if sender.returncode != 0 and "is nearly full" not in error:
        raise RuntimeError(f"a send has failed: {error}")
    return sender.returncode == 0


def drain(scene, name):
    applications = scene.workload.status()["applications"]
    count = next(application["messages"] for application in applications if application["name"] == name)
    scene.cluster.waybill("receive", name, "--count", count)


def fill_from_outside(scene, machine):
    resize(machine, int(machine.run("df", "--output=used", "-B1", FOLDER).split()[1]) + ROOM)
    wait_until(lambda: scene.workload.status()["disk"] == "draining_only", "the broker sees the full disk")
    if send(scene.cluster, "Kept"):
        raise RuntimeError("a message was taken although a replica's disk is full")
    resize(machine, LARGE)
    wait_until(lambda: send(scene.cluster, "Kept"), "messages are taken again")


def fill_with_backlog(scene, machine):
    """The messages that are kept lie between the others, so PostgreSQL cannot just shorten its file."""
    cluster, workload = scene.cluster, scene.workload
    size = LARGE
    # The report counts reusable room too, so it may take more than one step.
    while (excess := free_bytes(workload, machine) - RESERVE - ROOM) > 4 * MIB:
        size -= excess
        resize(machine, size)
        wait_until(lambda: free_bytes(workload, machine) < RESERVE + ROOM + excess / 2, "the report follows")
    wait_until(lambda: not (send(cluster, "Kept") and send(cluster, "Backlog", 16)),
               "the backlog has filled the disk", 60)
    drain(scene, "Backlog")
    wait_until(lambda: free_bytes(workload, machine) > RESERVE + ROOM / 2, "the backlog's room is free")
    wait_until(lambda: send(cluster, "Kept"), "messages are taken again")
    workload.await_progress()
    drain(scene, "Kept")


def fill_disk(scene):
    """Another program fills a replica's disk, and then a backlog fills the primary's."""
    machine = scene.roles["asynchronous"]
    move_database(scene, machine, f"mount -t tmpfs -o size={LARGE} tmpfs {FOLDER}")
    start = time.monotonic()
    fill_from_outside(scene, machine)
    make_primary(scene, machine)
    fill_with_backlog(scene, machine)
    resize(machine, LARGE)
    wait_until(lambda: scene.workload.status()["disk"] == "open", "the disk has room")
    scene.workload.await_progress()
    scene.workload.full_disks.append((start, time.monotonic()))
    move_database(scene, machine, f"umount {FOLDER}; rm -r {FOLDER}")
