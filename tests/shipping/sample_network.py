"""The shipping sample on two brokers with accounts, and ways to reach it as other languages do."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PATIENCE_SECONDS = 60
ACCOUNTS = {
    "ops": 'role = "admin"',
    "watch": 'role = "reader"',
    "Shop": 'call = ["Shipping"]',
    "Rival": 'call = ["Shipping"]',
    "Stranger": 'call = ["Stock"]',
}


def token(account):
    return f"{account}-0123456789abcdef"


def eventually(look):
    """Returns the first true value that `look` gives."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (seen := look()):
        assert time.monotonic() < deadline, "the condition has not come true"
        time.sleep(0.02)
    return seen


class SampleNetwork:
    def __init__(self, programs):
        self._programs = Path(programs).resolve()
        self._scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self._scratch.name)
        self._processes = {}
        self.brokers = {}
        self._urls = {}

    def start(self):
        config = (ROOT / "samples/shipping/waybill.toml").read_text() + "[broker]\ninsecure = true\n"
        for name, rights in ACCOUNTS.items():
            (self.folder / f"{name}.token").write_text(token(name))
            config += f'[[account]]\nname = "{name}"\ntoken_file = "{name}.token"\n{rights}\n'
        (self.folder / "waybill.toml").write_text(config)
        self.start_broker("depot")
        self.start_broker("shop")
        self.start_service("Stock", "depot")
        self.start_service("Carrier", "depot")
        self.start_service("Shipping", "shop")

    def close(self):
        for process in self._processes.values():
            process.kill()
            process.wait()
        self._scratch.cleanup()

    def _start(self, name, command, **environment):
        with open(self.folder / f"{name}.log", "w") as log:
            self._processes[name] = subprocess.Popen(
                [self._programs / command[0], *command[1:]], cwd=self.folder, stdout=log, stderr=log,
                env={**os.environ, **environment})

    def _await_log(self, name, pattern):
        def look():
            log = (self.folder / f"{name}.log").read_text()
            assert self._processes[name].poll() is None, log
            return re.search(pattern, log)
        return eventually(look)

    def start_broker(self, node):
        self._start(node, ["waybill", "broker", "--config", "waybill.toml", "--node", node, "--data", node,
                           "--listen", "127.0.0.1:0", "--listen", f"unix:{node}.sock",
                           "--http", "127.0.0.1:0"])
        self.brokers[node] = self._await_log(node, r"listening on (127\.0\.0\.1:\d+)\s")[1]
        self._urls[node] = self._await_log(node, r"(http://127\.0\.0\.1:\d+)\s")[1]

    def start_service(self, application, node, release="1"):
        self._start(application, ["shipping_service", application, "--broker", f"unix:{node}.sock"],
                    WAYBILL_TOKEN=token("ops"), RELEASE=release)
        self._await_log(application, "serving")

    def stop(self, name):
        process = self._processes.pop(name)
        process.terminate()
        return process.wait()

    def await_schemas(self):
        """Waits until the link is up, and each node knows the other's applications."""
        for node in self.brokers:
            eventually(lambda: self.http("/api/v1/status", node=node)[1]["links"][0]["up"])
            eventually(lambda: len(self.http("/api/v1/services", node=node)[1]["applications"]) == 3)

    def deploy(self, release):
        self.stop("Shipping")
        self.start_service("Shipping", "shop", release)

    def cli(self, *arguments, account="ops"):
        return subprocess.run(
            [self._programs / "waybill", *arguments, "--broker", self.brokers["shop"]], text=True,
            capture_output=True, timeout=PATIENCE_SECONDS,
            env={**os.environ, "WAYBILL_TOKEN": token(account)})

    def http(self, path, body=None, account="ops", node="shop", headers=None):
        """Returns the status, and the body as JSON if it is that."""
        request = urllib.request.Request(
            self._urls[node] + path, data=None if body is None else json.dumps(body).encode(),
            headers={"Authorization": f"Bearer {token(account)}", "Content-Type": "application/json",
                     **(headers or {})})
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            response = opener.open(request, timeout=2 * PATIENCE_SECONDS)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            text = response.read().decode()
            return response.status, json.loads(text) if text.startswith("{") else text

    def compile_protos(self):
        """Makes the Python modules of the sample and of waybill.Workflows importable."""
        (self.folder / "modules").mkdir()
        subprocess.run([sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT}/samples/shipping",
                        f"-I{ROOT}/protos", "-I/usr/include", "--python_out=modules",
                        "--grpc_python_out=modules", "shipping.proto", "waybill/options.proto",
                        "waybill/workflow_service.proto"], cwd=self.folder, check=True)
        sys.path.insert(0, str(self.folder / "modules"))
