"""Real brokers and a server for them to post to, on free loopback ports."""

import http.server
import os
import signal
import socket
import subprocess
import tempfile
import threading
import time
import unittest
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WAYBILL = str(Path(os.environ["WAYBILL_BIN"]).resolve() / "waybill")
PATIENCE_SECONDS = 60
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("WAYBILL_")}


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError("the condition never held")
        time.sleep(0.02)
    return value


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def free_address(self):
        """It refuses connections until a server is given it."""
        holder = self.enterContext(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{holder.getsockname()[1]}"

    def spawn(self, command, **options):
        process = self.enterContext(subprocess.Popen(command, **{"env": ENVIRONMENT, **options}))
        self.addCleanup(process.kill)
        return process

    def serve(self, answer, address="127.0.0.1:0", tls=None):
        """Serves POST with answer(request, body), which returns a status and a body. Returns the address."""
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                status, body = answer(self, self.rfile.read(int(self.headers["Content-Length"])))
                self.send_response(status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        server = http.server.ThreadingHTTPServer(("127.0.0.1", int(address.split(":")[1])), Handler)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return f"127.0.0.1:{server.server_port}"


class Broker:
    def __init__(self, case, config="", node="local", address=None):
        self._case = case
        self._node = node
        self._config = case.folder / f"{node}.toml"
        self._log = case.folder / f"{node}.log"
        self.address = address or case.free_address()
        self.http = case.free_address()
        self._config.write_text(config)
        self.start()

    def start(self):
        with self._log.open("w") as log:
            self.process = self._case.spawn(
                [WAYBILL, "broker", "--config", self._config, "--node", self._node, "--listen", self.address,
                 "--http", self.http, "--data", self._case.folder / self._node], stderr=log)
        eventually(lambda: self.lines("listening on") or self.process.poll() is not None)
        assert self.process.poll() is None, self._log.read_text()

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE_SECONDS)

    def reload(self, config):
        before = len(self.lines("reloaded"))
        self._config.write_text(config)
        self.process.send_signal(signal.SIGHUP)
        eventually(lambda: len(self.lines("reloaded")) > before)

    def lines(self, text):
        return [line for line in self._log.read_text().splitlines() if text in line]

    def cli(self, *arguments, stdin="", check=True):
        done = subprocess.run([WAYBILL, *arguments, "--broker", self.address], input=stdin, text=True,
                              capture_output=True, env=ENVIRONMENT, timeout=PATIENCE_SECONDS)
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout.strip()

    def receiver(self, application, *flags):
        process = self._case.spawn([WAYBILL, "receive", application, *flags, "--broker", self.address],
                                   stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        eventually(lambda: self.metrics().get(f'waybill_instances{{application="{application}"}}'))
        return process

    def get(self, path):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{self.http}{path}", timeout=PATIENCE_SECONDS) as response:
            return response.read().decode()

    def metrics(self):
        series = (line.rsplit(" ", 1) for line in self.get("/metrics").splitlines() if line[0] != "#")
        return {name: float(value) for name, value in series}
