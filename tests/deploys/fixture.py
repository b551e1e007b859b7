"""Real brokers and services for a test, each in a scratch folder and on a free loopback port."""

import http.client
import json
import os
import signal
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

PROGRAMS = Path(os.environ["PROGRAMS"]).resolve()
PATIENCE_SECONDS = 60


def proto_of(release):
    return Path(os.environ["PROTOS"]).resolve() / f"v{release}" / "billing.proto"


def eventually(condition):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError("the condition never held")
        time.sleep(0.02)
    return value


class Process:
    def __init__(self, test, command, environment=None):
        self._output = test.folder / f"{len(list(test.folder.glob('*.out')))}.out"
        with self._output.open("w") as output:
            self.popen = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output,
                                          stdin=subprocess.DEVNULL, env={**os.environ, **(environment or {})})
        test.addCleanup(self.kill)

    def output(self):
        return self._output.read_text()

    def await_output(self, text):
        def has_text():
            has_ended = self.popen.poll() is not None
            found = text in self.output()
            assert found or not has_ended, f"it ended without {text!r}: {self.output()}"
            return found
        eventually(has_text)
        return self

    def wait(self):
        return self.popen.wait(PATIENCE_SECONDS)

    def stop(self):
        self.popen.terminate()
        return self.wait()

    def kill(self):
        self.popen.kill()
        self.wait()


class Broker:
    def __init__(self, test, config="", node="local", address=None):
        self._test = test
        self.node = node
        self.address = address or test.free_address()
        self._http = test.free_address()
        self.config = test.folder / f"{node}.toml"
        self.config.write_text(config)
        self.start()

    def start(self):
        self.process = Process(self._test, [
            PROGRAMS / "waybill", "broker", "--config", self.config, "--node", self.node,
            "--listen", self.address, "--http", self._http, "--data", self._test.folder / self.node])
        self.process.await_output("listening on")
        eventually(lambda: self.request("GET", "/healthz")[0] == 200)

    def reload(self, config):
        self.config.write_text(config)
        self.process.popen.send_signal(signal.SIGHUP)

    def cli(self, *arguments, code=0):
        """Returns what it wrote to both streams."""
        command = [PROGRAMS / "waybill", *map(str, arguments), "--broker", self.address]
        done = subprocess.run(command, text=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, timeout=PATIENCE_SECONDS)
        assert done.returncode == code, f"exit code {done.returncode}: {done.stdout}"
        return done.stdout

    def request(self, method, path, body=None, headers=None):
        """Returns the status, the JSON and the headers. The status is 0 if the broker does not answer."""
        connection = http.client.HTTPConnection(self._http, timeout=PATIENCE_SECONDS)
        try:
            connection.request(method, path, None if body is None else json.dumps(body),
                               {"Content-Type": "application/json", **(headers or {})})
            response = connection.getresponse()
            return response.status, json.loads(response.read()), response.headers
        except (OSError, http.client.HTTPException):
            return 0, {}, {}
        finally:
            connection.close()

    def post(self, path, body, headers=None):
        return self.request("POST", "/api/v1/" + path, body, headers)

    def status(self, name):
        applications = self.request("GET", "/api/v1/status")[1]["applications"]
        return next(one for one in applications if one["settings"]["name"] == name)

    def warnings(self, name):
        return "\n".join(self.status(name)["warnings"])

    def launch(self, release, application):
        return Process(self._test, [PROGRAMS / f"shop_v{release}", application, "--broker", self.address])

    def serve(self, release, application="Billing"):
        return self.launch(release, application).await_output("serving on node")

    def call(self, method, request, *flags, release=1, to="Billing"):
        """Calls as a client that was built with that release's schema."""
        return self.cli("call", to, method, json.dumps(request), "--proto", proto_of(release), *flags).strip()

    def account(self, name):
        """The cents and the number of entries that Billing has booked."""
        status, answer, _ = self.post("admin", {"list_states": {"application": "Billing", "limit": 1000}})
        assert status == 200, answer
        state = next((one["state"] for one in answer["states"] if one["key"] == name), {})
        return int(state.get("cents", 0)), int(state.get("entries", 0))


class Test(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def free_address(self):
        """A bound socket that does not listen keeps the port from others, and lets a server have it."""
        holder = self.enterContext(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{holder.getsockname()[1]}"

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path

    def changed_proto(self, old, new, release=1):
        text = proto_of(release).read_text()
        self.assertIn(old, text)
        return self.write("changed/billing.proto", text.replace(old, new))

    def linked_brokers(self):
        """The nodes edge and hub."""
        address = self.free_address()
        config = f'[[node]]\nname = "hub"\naddress = "{address}"\nlinks = ["edge"]\n[[node]]\nname = "edge"\n'
        hub = Broker(self, config, "hub", address)
        edge = Broker(self, config, "edge")
        eventually(lambda: edge.request("GET", "/api/v1/status")[1]["links"][0]["up"])
        return edge, hub
