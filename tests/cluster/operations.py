"""The faults that follow the procedures of docs/cluster.md."""

import signal
import subprocess

from cluster import BROKER_PORT, ETCD_PORT, HTTP_PORT, PATRONI_PORT, wait_until
from machine import BROKER, PATRONI, POSTGRES_PORT, REPORT, send_signal

RENEWAL_WARNING = "renew them now"


def upgrade(scene):
    """A new program and renewed files, on one machine after another."""
    cluster = scene.cluster
    cluster.init()
    for machine in sorted(cluster.machines, key=lambda machine: machine is scene.roles["broker"]):
        machine.stop()
        machine.replace_program(cluster.program)
        machine.install_files()
        scene.workload.await_progress()
        cluster.await_health()


def shown_certificate(host, port):
    command = ["openssl", "s_client", "-connect", f"{host}:{port}"]
    command += ["-starttls", "postgres"] if port == POSTGRES_PORT else ["-alpn", "h2,http/1.1"]

    def certificate():
        printed = subprocess.run(command, input="", capture_output=True, text=True, errors="replace",
                                 timeout=30).stdout
        return printed.partition("-----BEGIN CERTIFICATE-----")[2].partition("-----")[0]

    # Patroni closes its port for a moment to load a new certificate.
    return wait_until(certificate, f"{host}:{port} shows a certificate", 30)


def install_certificates(cluster, validity):
    """Does what install.sh does on a running machine, after which every port must show a new certificate."""
    def shown():
        return {shown_certificate(machine.host, port) for machine in cluster.machines
                for port in [BROKER_PORT, HTTP_PORT, POSTGRES_PORT, PATRONI_PORT, ETCD_PORT]}

    old = shown()
    cluster.init("--valid", validity)
    for machine in cluster.machines:
        machine.install_files()
        send_signal([machine.services[unit].pid for unit in [PATRONI, BROKER]], signal.SIGHUP)
        machine.stop([REPORT])
        machine.start()
    wait_until(lambda: not shown() & old, "no port shows an old certificate", 60)


def renew_certificates(scene):
    cluster = scene.cluster
    install_certificates(cluster, "10d")
    wait_until(lambda: cluster.waybill("status").count(RENEWAL_WARNING) == 3, "the status warns of each")
    install_certificates(cluster, "730d")
    wait_until(lambda: RENEWAL_WARNING not in cluster.waybill("status"), "the warnings have ended")


def replace_machine(scene):
    """The primary's machine comes back with an empty disk."""
    machine = scene.roles["primary"]
    machine.power_off()
    machine.run("sh", "-c", "rm -r /etc/waybill* /etc/systemd/system/waybill* /var/lib/waybill*")
    scene.await_new_primary()
    scene.workload.await_progress()
    machine.reconnect()
    wrong_folder = scene.roles["synchronous"].host
    if "running as another machine" not in machine.run("sh", "-c", f"! /mnt/{wrong_folder}/install.sh 2>&1"):
        raise RuntimeError("install.sh has not refused the folder of a machine that runs")
    # A second run must do no harm.
    for _ in range(2):
        machine.install_files()


def write_log(scene, segments):
    """Fills so many of the primary's log files of 16 MiB, and lets it remove those that it need not keep."""
    for _ in range(segments):
        scene.roles["primary"].sql("SELECT txid_current()", "SELECT pg_switch_wal()")
    scene.roles["primary"].sql("CHECKPOINT")


def stay_away(scene):
    """A replica misses more of the log than Patroni keeps by default, and must catch up by itself."""
    machine, primary = scene.roles["asynchronous"], scene.roles["primary"]
    machine.power_off()

    def is_forgotten():
        members = scene.cluster.ask(primary, PATRONI_PORT, "/cluster")
        return members and machine.host not in members

    wait_until(is_forgotten, "Patroni has forgotten the machine")
    write_log(scene, 12)


def copy_anew(scene):
    """A replica misses more of the log than the primary has kept."""
    machine, primary = scene.roles["asynchronous"], scene.roles["primary"]
    machine.power_off()
    log = machine.folder / f"{PATRONI}.log"
    logged = log.stat().st_size
    primary.sql("ALTER SYSTEM SET wal_keep_size = 0", "SELECT pg_reload_conf()")
    write_log(scene, 3)
    primary.sql("ALTER SYSTEM RESET wal_keep_size", "SELECT pg_reload_conf()")
    machine.heal()
    wait_until(lambda: b"has already been removed" in log.read_bytes()[logged:], "it cannot catch up")
    wait_until(lambda: "Success" in primary.run("patronictl", "-c", "/etc/waybill-patroni/patroni.yml",
                                                "reinit", "waybill-hub", machine.host, "--force"),
               "Patroni copies the database")
