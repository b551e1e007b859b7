"""A webhook or a plain gRPC server that records each request and replies with its payload.

Usage: endpoint_server.py http|grpc HOST:PORT FOLDER

Each key has a file in the folder, with a line "ID PAYLOAD_IN_HEX end" for each request that was accepted.
"""

import concurrent.futures
import http.server
import pathlib
import random
import sys
import threading
import urllib.parse

import grpc

FAILURE_RATE = 0.02

scheme, address, folder = sys.argv[1:]
lock = threading.Lock()


def accept(key: str, message_id: str, payload: bytes) -> bool:
    """Records the request, unless it is one of those that fail at random."""
    if random.random() < FAILURE_RATE:
        return False
    with lock, pathlib.Path(folder, urllib.parse.unquote(key)).open("a") as file:
        # The first newline ends a line that a kill has cut short.
        file.write(f"\n{message_id} {payload.hex()} end\n")
    return True


class Webhook(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        length = int(self.headers["content-length"])
        payload = self.rfile.read(length)
        is_whole = len(payload) == length
        accepted = is_whole and accept(self.headers["waybill-key"], self.headers["waybill-id"], payload)
        self.send_response_only(200 if accepted else 503)
        self.send_header("content-length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)


def handle_call(payload: bytes, context: grpc.ServicerContext) -> bytes:
    metadata = dict(context.invocation_metadata())
    if not accept(metadata["waybill-key"], metadata["waybill-id"], payload):
        context.abort(grpc.StatusCode.UNAVAILABLE, "a random failure")
    return payload


def serve_grpc() -> None:
    handlers = dict.fromkeys(("Add", "Echo"), grpc.unary_unary_rpc_method_handler(handle_call))
    server = grpc.server(concurrent.futures.ThreadPoolExecutor(8), options=[("grpc.so_reuseport", 0)])
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("torture.Ledger", handlers)])
    server.add_insecure_port(address)
    server.start()
    server.wait_for_termination()


def serve_http() -> None:
    host, port = address.split(":")
    http.server.ThreadingHTTPServer((host, int(port)), Webhook).serve_forever()


{"grpc": serve_grpc, "http": serve_http}[scheme]()
