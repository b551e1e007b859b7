"""Endpoints within the test's process, whose answers the test decides, and a broker that delivers to them."""

import base64
import json
import ssl
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import grpc
from fixture import PROGRAMS, Broker, Test, eventually

ROOT = Path(__file__).resolve().parents[2]
WALLET = ROOT / "samples/atomic/wallet.proto"
BOOK = "sample.Wallets/Book"
QUEUED = {"waybill-delivery": "persistent"}
ACCEPTED = {**QUEUED, "waybill-wait": "accepted"}

# As docs/other-languages.md has it.
GENERATED = tempfile.TemporaryDirectory()
subprocess.run([sys.executable, "-m", "grpc_tools.protoc", f"-I{WALLET.parent}", f"-I{ROOT / 'protos'}",
                "-I/usr/include", f"--python_out={GENERATED.name}", f"--grpc_python_out={GENERATED.name}",
                "wallet.proto", "waybill/options.proto", "waybill/endpoint.proto"], check=True)
sys.path.append(GENERATED.name)


class Webhook:
    """Notes each request as (headers, body). `answer(body)` gives JSON, bytes, or (status, bytes)."""

    def __init__(self, test, answer=lambda body: {}, tls=None):
        self.answer = answer
        self.requests = []
        webhook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                webhook.requests.append((self.headers, body))
                given = webhook.answer(body)
                status, given = given if isinstance(given, tuple) else (200, given)
                given = given if isinstance(given, bytes) else json.dumps(given).encode()
                self.send_response(status)
                self.send_header("content-length", str(len(given)))
                self.end_headers()
                self.wfile.write(given)

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.handle_error = lambda *_: None
        if tls:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tls / "ca.pem")
            context.load_cert_chain(tls / "nodes/hook.pem", tls / "nodes/hook.key")
            context.verify_mode = ssl.CERT_REQUIRED
            server.socket = context.wrap_socket(server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        test.addCleanup(server.server_close)
        test.addCleanup(server.shutdown)

    def bodies(self):
        return [json.loads(body) for _, body in self.requests]


class GrpcServer(grpc.GenericRpcHandler):
    """Notes each call but reflection's as (metadata, bytes). `answer(bytes, context)` gives bytes."""

    def __init__(self, test, answer, tls=None):
        self.answer = answer
        self.requests = []
        self.reflection_metadata = []
        server = grpc.server(ThreadPoolExecutor(4), [self])
        if tls:
            pair = [(tls / f"nodes/hook.{part}").read_bytes() for part in ("key", "pem")]
            credentials = grpc.ssl_server_credentials([pair], (tls / "ca.pem").read_bytes(), True)
            self.url = f"grpcs://127.0.0.1:{server.add_secure_port('127.0.0.1:0', credentials)}"
        else:
            self.url = f"grpc://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
        server.start()
        test.addCleanup(server.stop, None)

    def service(self, call):
        if call.method.startswith("/grpc.reflection."):
            self.reflection_metadata.append(dict(call.invocation_metadata))
            return None
        return grpc.unary_unary_rpc_method_handler(self._handle)

    def _handle(self, request, context):
        self.requests.append((dict(context.invocation_metadata()), request))
        return self.answer(request, context)


def wallets(url, options, more=""):
    """The application Wallets, with short pauses between attempts, and Audit, which gets its events."""
    return f"""
        [[application]]
        name = "Audit"
        subscribe = ["wallets.#"]
        proto = "{WALLET}"
        [[application]]
        name = "Wallets"
        proto = "{WALLET}"
        retry = {{ first = "10ms", max = "10ms", attempts = 3 }}
        endpoint = {json.dumps(url)}
        endpoint_options = {{ {options} }}
        {more}
        """


class EndpointTest(Test):
    headers = {}

    def start(self, config, instances=1):
        self.broker = Broker(self, config)
        self.await_instances(instances)

    def status(self, name="Wallets"):
        applications = self.broker.request("GET", "/api/v1/status", None, self.headers)[1]["applications"]
        return next(one for one in applications if one["settings"]["name"] == name)

    def await_instances(self, count):
        eventually(lambda: self.status()["instances"] == count)

    def await_problem(self, text):
        eventually(lambda: any(text in base64.b64decode(problem["error"]).decode()
                               for problem in self.status()["endpoint_problems"]))

    def post(self, path, body, headers=None):
        return self.broker.post(path, body, {**self.headers, **(headers or {})})[:2]

    def book(self, cents, headers=None, owner="ann"):
        """Returns the reply, the text of the error, or the id of a call that was only accepted."""
        status, answer = self.post(f"call/Wallets/{BOOK}", {"owner": owner, "cents": cents}, headers)
        if status >= 400:
            return answer["error"]["message"]
        return answer["reply"] if status == 200 else answer["id"]

    def admin(self, kind, application):
        status, answer = self.post("admin", {kind: {"application": application, "limit": 1000}})
        self.assertEqual(status, 200, answer)
        return answer

    def states(self):
        return {one["key"]: one["state"] for one in self.admin("list_states", "Wallets").get("states", [])}

    def queued(self, application="Audit"):
        return self.admin("peek", application).get("messages", [])

    def check_config(self, text):
        """Returns what `broker --check` says of a file that it refuses."""
        command = [PROGRAMS / "waybill", "broker", "--check", "--config", self.write("bad.toml", text)]
        done = subprocess.run(command, text=True, capture_output=True)
        self.assertNotEqual(done.returncode, 0, text)
        return done.stderr
