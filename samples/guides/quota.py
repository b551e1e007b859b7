"""A webhook that takes five requests a second, and answers the others with 429.

    quota.py PORT
"""

import collections
import http.server
import sys
import time


class Quota(http.server.BaseHTTPRequestHandler):
    used: collections.Counter[int] = collections.Counter()

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        second = int(time.monotonic())
        self.used[second] += 1
        if self.used[second] > 5:
            self.send_response(429)
            self.send_header("Retry-After", "1")
        else:
            self.send_response(204)
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        """Prints nothing."""


class Server(http.server.HTTPServer):
    request_queue_size = 64


if __name__ == "__main__":
    Server(("127.0.0.1", int(sys.argv[1])), Quota).serve_forever()
