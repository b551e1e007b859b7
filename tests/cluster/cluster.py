"""Three machines on a switch, set up by `waybill cluster init`. It needs the namespaces of isolated.sh."""

import contextlib
import http.client
import json
import os
import shutil
import ssl
import subprocess
import tempfile
import time
from pathlib import Path

from machine import ENVIRONMENT, SUBNET, Machine, run

BROKER_PORT, HTTP_PORT, PATRONI_PORT, ETCD_PORT = 10905, 10906, 10908, 10909


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise RuntimeError(f"waited {seconds} s in vain until {what}")
        time.sleep(0.5)
    return result


@contextlib.contextmanager
def scratch_folder():
    """It is kept after a failure, for the logs."""
    if os.getppid() != 1:
        raise SystemExit("run this through isolated.sh")
    folder = Path(tempfile.mkdtemp(prefix="waybill-cluster-"))
    try:
        yield folder
    except BaseException:
        print(f"The logs are in {folder}")
        raise
    shutil.rmtree(folder, ignore_errors=True)


class Cluster:
    def __init__(self, program, scratch):
        self.program = program
        self.folder = scratch / "written"
        run("ip", "-batch", "-", input="link set lo up\nlink add name switch type bridge\n"
            f"link set switch up\naddress add {SUBNET}.100/24 dev switch\n")
        self.machines = [Machine(number, scratch) for number in [1, 2, 3]]
        names = "".join(f"{machine.address} {machine.host}\n" for machine in self.machines)
        (scratch / "hosts").write_text("127.0.0.1 localhost\n" + names)
        run("mount", "--bind", scratch / "hosts", "/etc/hosts")
        self.init()
        printed = run("sh", "-c", ". ./admin.env && env -0", cwd=self.folder, env=ENVIRONMENT)
        self.environment = dict(entry.split("=", 1) for entry in printed.split("\0") if entry)
        self.broker_tls = ssl.create_default_context(cafile=self.folder / "secrets/ca.pem")
        self.database_tls = ssl.create_default_context(cafile=self.folder / "database/ca.pem")
        self.database_tls.load_cert_chain(self.folder / "database/nodes/m1.test.pem",
                                          self.folder / "database/nodes/m1.test.key")

    def init(self, *flags):
        version = max(int(path.parts[-3]) for path in Path("/usr/lib/postgresql").glob("*/bin/postgres"))
        run(self.program, "cluster", "init", *(machine.host for machine in self.machines),
            "--out", self.folder, "--postgresql", version, *flags)

    def start(self, program):
        for machine in self.machines:
            machine.install(program, self.folder / "machines")
        self.await_health()

    def waybill(self, *arguments):
        return run(self.program, *arguments, env=self.environment)

    def spawn(self, command, **options):
        return subprocess.Popen(command, env=self.environment, text=True, **options)

    def ask(self, machine, port, path, body=None):
        """Returns the text of an answer of 200, or else None."""
        is_broker = port == HTTP_PORT
        headers = {"Authorization": "Bearer " + self.environment["WAYBILL_TOKEN"]} if is_broker else {}
        connection = http.client.HTTPSConnection(machine.host, port, timeout=2,
                                                 context=self.broker_tls if is_broker else self.database_tls)
        with contextlib.suppress(OSError, http.client.HTTPException), contextlib.closing(connection):
            connection.request("PATCH" if body else "GET", path, body, headers)
            response = connection.getresponse()
            return response.read().decode() if response.status == 200 else None
        return None

    def serves(self, machine):
        return self.ask(machine, HTTP_PORT, "/healthz") is not None

    def is_primary(self, machine):
        return self.ask(machine, PATRONI_PORT, "/primary") is not None

    def etcd_state(self, machine):
        return json.loads(self.ask(machine, ETCD_PORT, "/v2/stats/self") or "{}").get("state")

    def others(self, machine):
        return [other for other in self.machines if other is not machine]

    def roles(self):
        """The machine of each role. Nothing unless all services run, and the broker's status agrees."""
        etcd = {machine: self.etcd_state(machine) for machine in self.machines}
        if not set(etcd.values()) <= {"StateLeader", "StateFollower"}:
            return None
        holders = {
            "primary": list(filter(self.is_primary, self.machines)),
            "synchronous": [m for m in self.machines if self.ask(m, PATRONI_PORT, "/synchronous")],
            "asynchronous": [m for m in self.machines if self.ask(m, PATRONI_PORT, "/asynchronous")],
            "broker": list(filter(self.serves, self.machines)),
            "etcd": [m for m, state in etcd.items() if state == "StateLeader"],
        }
        if any(len(machines) != 1 for machines in holders.values()):
            return None
        roles = {role: machines[0] for role, machines in holders.items()}
        all_brokers_run = all(self.ask(machine, HTTP_PORT, "/metrics") for machine in self.machines)
        return roles if all_brokers_run and self.status_agrees(roles) else None

    def status_agrees(self, roles):
        status = json.loads(self.ask(roles["broker"], HTTP_PORT, "/api/v1/status") or "{}").get("replication")
        if not status:
            return False
        replicas = {replica["name"]: replica["synchronous"] for replica in status["replicas"]
                    if int(replica.get("lag_bytes", 1 << 30)) < 1 << 20}
        all_disks_are_seen = sum("disk_free_bytes" in machine for machine in status["machines"]) == 3
        return (status["replicated"] and all_disks_are_seen
                and status["active_broker"] == roles["broker"].host
                and status["primary"].startswith(roles["primary"].host)
                and replicas == {roles["synchronous"].host: True, roles["asynchronous"].host: False})

    def await_health(self):
        def restart_and_look():
            for machine in self.machines:
                machine.start()
            return self.roles()

        return wait_until(restart_and_look, "the cluster has a primary, two replicas and three brokers", 180)
