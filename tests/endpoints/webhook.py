"""A webhook that answers as each request's body tells it to."""

import base64
import collections
import email.utils
import hmac
import http.server
import ssl
import threading
import time

import server_support

arguments = server_support.parse_arguments("--secret")
holder = server_support.RequestHolder()


def is_signed(headers, body):
    key = base64.b64decode(arguments.secret.removeprefix("whsec_"))
    text = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    signature = "v1," + base64.b64encode(hmac.digest(key, text, "sha256")).decode()
    is_fresh = abs(time.time() - int(headers["webhook-timestamp"])) < 300
    return is_fresh and signature in headers["webhook-signature"].split(" ")


class Quota:
    """Allows five requests in each twentieth of a second."""

    def __init__(self):
        self.lock = threading.Lock()
        self.used = collections.Counter()

    def allows(self):
        with self.lock:
            period = int(time.monotonic() * 20)
            self.used[period] += 1
            return self.used[period] <= 5


quota = Quota()
# By message: its answers of 429, which use up no attempt.
throttled = collections.Counter()


class Hook(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        script = body.decode("latin-1")
        fields = [("body", script), ("path", self.path), *((n.lower(), v) for n, v in self.headers.items())]
        if arguments.secret:
            fields.append(("signed", is_signed(self.headers, body)))
        server_support.record(fields)
        attempt = int(self.headers["waybill-attempt"]) + throttled[self.headers["waybill-id"]]
        step = server_support.step_of(script, attempt)
        if step[0] == "429":
            throttled[self.headers["waybill-id"]] += 1
        self.act(*step)

    def act(self, step, detail="", *_):
        if step == "quota":
            step = "ok" if quota.allows() else "429"
        if step == "hold":
            holder.hold()
        if step == "hang":
            self.rfile.read(1)
        if step in ("hang", "drop"):
            self.close_connection = True
        elif step == "endless":
            self.answer(200, {"content-length": 1 << 40})
            while True:
                self.wfile.write(b"x" * 65536)
        elif step == "euros":
            self.reply(400, "\N{EURO SIGN}".encode() * 2000, {})
        elif step == "cut":
            self.answer(200, {"content-length": 100})
            self.close_connection = True
        elif step.isdigit():
            wait = email.utils.formatdate(time.time() + 7200, usegmt=True) if detail == "date" else detail
            retry = {"retry-after": wait} if wait else {}
            self.reply(int(step), b"because", {"location": "/elsewhere", **retry})
        else:
            self.reply(200, f"did {step}".encode(), {})

    def answer(self, status, headers):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, status, body, headers):
        self.answer(status, {"content-length": len(body), **headers})
        self.wfile.write(body)


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 128


host, port = arguments.address.split(":")
server = Server((host, int(port)), Hook)
if arguments.certificate:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(arguments.certificate, arguments.key)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
threading.Thread(target=server.serve_forever).start()
holder.serve()
