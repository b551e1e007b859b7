"""A webhook that checks each request's signature and prints its body.

    webhook.py PORT SECRET_FILE
"""

import base64
import hmac
import sys
import time
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

MAX_AGE_SECONDS = 300


class Webhook(BaseHTTPRequestHandler):
    key = b""

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", "0")))
        signed = self.is_signed(body)
        if signed:
            # In one write, since several threads print.
            print(f"{self.headers['waybill-id']} {body.decode(errors='replace')}\n", end="", flush=True)
        self.send_response(HTTPStatus.NO_CONTENT if signed else HTTPStatus.UNAUTHORIZED)
        self.end_headers()

    def is_signed(self, body: bytes) -> bool:
        sent_at = self.headers.get("webhook-timestamp", "")
        if not sent_at.isdecimal() or abs(time.time() - int(sent_at)) > MAX_AGE_SECONDS:
            return False
        text = f"{self.headers['webhook-id']}.{sent_at}.".encode() + body
        expected = b"v1," + base64.b64encode(hmac.digest(self.key, text, "sha256"))
        signatures = self.headers.get("webhook-signature", "").encode().split()
        return any(hmac.compare_digest(expected, signature) for signature in signatures)


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    Webhook.key = base64.b64decode(Path(sys.argv[2]).read_text().strip().removeprefix("whsec_"))
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Webhook).serve_forever()


if __name__ == "__main__":
    main()
