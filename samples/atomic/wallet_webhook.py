"""An atomic webhook, with only Python's standard library.

    wallet_webhook.py PORT TOKEN_FILE
"""

import hmac
import json
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any


class Overdraft(Exception):
    pass


def book(request: dict[str, Any]) -> dict[str, Any]:
    booking, state = request["payload"], request["state"] or {"cents": 0}
    balance = {"cents": state["cents"] + booking["cents"]}
    if balance["cents"] < 0:
        raise Overdraft(f"the balance is only {state['cents']}")
    booked = {**booking, "balance": balance["cents"]}
    return {
        "reply": balance,
        "state": balance,
        "state_type": "sample.Balance",
        "events": [{"topic": "wallets.booked", "type": "sample.Booked", "payload": booked}],
    }


class Webhook(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    authorization = b""

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", "0")))
        if not hmac.compare_digest(self.headers.get("authorization", "").encode(), self.authorization):
            return self.respond(HTTPStatus.UNAUTHORIZED, "wrong token")
        request = json.loads(body)
        if request["method"] != "sample.Wallets/Book":
            return self.respond(HTTPStatus.NOT_IMPLEMENTED, "no such method")
        try:
            self.respond(HTTPStatus.OK, json.dumps(book(request)))
        except Overdraft as error:
            self.respond(HTTPStatus.UNPROCESSABLE_ENTITY, str(error))

    def respond(self, status: HTTPStatus, text: str) -> None:
        body = text.encode()
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Server(ThreadingHTTPServer):
    # The default of 5 is less than the 8 requests that the broker makes at once.
    request_queue_size = 128


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    Webhook.authorization = b"Bearer " + Path(sys.argv[2]).read_bytes().strip()
    server = Server(("127.0.0.1", int(sys.argv[1])), Webhook)
    print(f"listening on 127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
