"""One machine: namespaces with a host name, a network, and a /etc and /var/lib of their own."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BROKER, PATRONI, ETCD, REPORT = "waybill", "waybill-patroni", "waybill-etcd", "waybill-report"
UNITS = [ETCD, PATRONI, REPORT, BROKER]
POSTGRES_PORT = 10907
SUBNET = "192.0.2"
ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin", "LANG": "C.UTF-8"}


def run(*command, **options):
    """Returns what the command prints, and raises if it fails."""
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(map(str, command))} has failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def send_signal(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


class Machine:
    def __init__(self, number, scratch):
        self.host = f"m{number}.test"
        self.address = f"{SUBNET}.{number}"
        self.folder = scratch / self.host
        # Each unit's main process and user.
        self.services, self.uids = {}, {}
        (self.folder / "bin").mkdir(parents=True)
        self.holder = subprocess.Popen(["unshare", "--net", "--mount", "--uts", "sh", "-c", "echo; exec cat"],
                                       stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if not self.holder.stdout.readline():
            raise RuntimeError("cannot make a machine's namespaces")
        self.run("hostname", self.host)
        self.connect(f"port{number}")

    def connect(self, port):
        run("ip", "link", "add", port, "type", "veth", "peer", "name", "eth0", "netns", self.holder.pid)
        run("ip", "link", "set", port, "master", "switch", "up")
        self.run("ip", "-batch", "-",
                 input=f"link set lo up\nlink set eth0 up\naddress add {self.address}/24 dev eth0\n")

    def enter(self, mounts=True):
        return ["nsenter", f"--target={self.holder.pid}", "--net", "--uts", *(["--mount"] if mounts else [])]

    def run(self, *command, **options):
        return run(*self.enter(), *command, env=ENVIRONMENT, **options)

    def sql(self, *statements):
        """Runs each as the superuser."""
        return self.run("setpriv", "--reuid=postgres", "psql", "--host=/var/lib/waybill-patroni", "-XAt",
                        f"--port={POSTGRES_PORT}", "--set=ON_ERROR_STOP=1",
                        *(f"--command={statement}" for statement in statements))

    def install(self, program, written):
        """Installs the program as its package would, and then this machine's folder in `written`."""
        for path in ["/etc", "/var/lib"]:
            upper, work = (self.folder / f"{Path(path).name}-{part}" for part in ["upper", "work"])
            upper.mkdir()
            work.mkdir()
            self.run("mount", "-t", "overlay", "-o", f"lowerdir={path},upperdir={upper},workdir={work}",
                     "overlay", path)
        self.run("tee", "/etc/hosts", input=Path("/etc/hosts").read_text())
        self.replace_program(program)
        self.run("mount", "--bind", self.folder / "bin", "/usr/local/bin")
        self.run("mount", "--bind", written, "/mnt")
        for path in ["/run", "/tmp", "/dev/shm", "/var/log"]:
            self.run("mount", "-t", "tmpfs", "tmpfs", path)
        self.run("sh", "-s", "configure", input=(SOURCE / "packaging/debian/postinst").read_text())
        self.install_files()
        self.uids = {unit: int(self.run("id", "-u", self.settings(unit)["User"])) for unit in UNITS}

    def install_files(self):
        self.run(f"/mnt/{self.host}/install.sh")

    def replace_program(self, program):
        shutil.copy(program, self.folder / "bin/new")
        (self.folder / "bin/new").replace(self.folder / "bin/waybill")

    def settings(self, unit):
        """The keys of a unit's files."""
        installed = self.folder / "etc-upper/systemd/system"
        main = (SOURCE / "packaging" if unit == BROKER else installed) / f"{unit}.service"
        text = "".join(file.read_text() for file in [main, *installed.glob(f"{unit}.service.d/*")])
        return dict(line.split("=", 1) for line in text.splitlines() if "=" in line and line[0] != "#")

    def start(self):
        """Does systemd's work: starts each unit that is not running, as its user."""
        for unit in UNITS:
            if unit in self.services and self.services[unit].poll() is None:
                continue
            # As with KillMode=mixed, nothing outlives the main process.
            self.kill(unit)
            settings = self.settings(unit)
            user, state = settings["User"], "/var/lib/" + settings["StateDirectory"]
            self.run("install", "-d", "-o", user, "-g", user, "-m", settings["StateDirectoryMode"], state)
            command = ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups", "--no-new-privs",
                       "env", f"--chdir={state}", *shlex.split(settings.get("Environment", "")),
                       *shlex.split(settings["ExecStart"])]
            with open(self.folder / f"{unit}.log", "a") as log:
                self.services[unit] = subprocess.Popen(self.enter() + command, env=ENVIRONMENT, stdout=log,
                                                       stderr=log, stdin=subprocess.DEVNULL)

    def stop(self, units=UNITS):
        """Stops the units in order, as at a shutdown."""
        for unit in reversed(units):
            self.services[unit].terminate()
            self.services[unit].wait(timeout=90)

    def pids(self, unit):
        """The processes of the unit's user on this machine. The report shares its user with Patroni."""
        report = self.services.get(REPORT)
        reporting = [report.pid] if report and report.poll() is None else []
        if unit == REPORT:
            return reporting
        uid = self.uids[unit]
        network = os.readlink(f"/proc/{self.holder.pid}/ns/net")
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                is_here = os.readlink(process / "ns/net") == network
                if is_here and f"Uid:\t{uid}\t" in (process / "status").read_text():
                    found.append(int(process.name))
        return [pid for pid in found if pid not in reporting]

    def postgres_pids(self):
        return [pid for pid in self.pids(PATRONI) if pid != self.services[PATRONI].pid]

    def all_pids(self):
        return [pid for unit in UNITS for pid in self.pids(unit)]

    def kill(self, unit):
        while pids := self.pids(unit):
            send_signal(pids, signal.SIGKILL)
        if unit in self.services:
            self.services[unit].wait()

    def drop(self, incoming=None, outgoing=None):
        """Drops the packets that these nft expressions match. An empty one matches all."""
        rules = "table inet faults {\n"
        for hook, device, match in [("input", "iifname", incoming), ("postrouting", "oifname", outgoing)]:
            if match is not None:
                rules += f"chain {hook}_rules {{ type filter hook {hook} priority 0;\n"
                rules += f"{device} eth0 {match} drop; }}\n"
        self.run("nft", "-f", "-", input=rules + "}\n")

    def power_off(self):
        """No peer is told that its connections have ended."""
        self.drop(incoming="", outgoing="")
        send_signal(self.all_pids(), signal.SIGSTOP)
        for unit in UNITS:
            self.kill(unit)

    def reconnect(self):
        self.run("nft", "flush", "ruleset")

    def heal(self):
        self.reconnect()
        send_signal(self.all_pids(), signal.SIGCONT)
        self.start()
