"""Usage: grpcs_server.py CERTIFICATE KEY. A gRPC server with TLS that takes e2e.Worker/Work."""

import concurrent.futures
import pathlib
import sys

import grpc


def work(_request, _context):
    print("worked", flush=True)
    return b""


certificate, key = (pathlib.Path(path).read_bytes() for path in sys.argv[1:])
server = grpc.server(concurrent.futures.ThreadPoolExecutor(2))
handlers = {"Work": grpc.unary_unary_rpc_method_handler(work)}
server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("e2e.Worker", handlers)])
port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([(key, certificate)]))
server.start()
print(f"port {port}.", flush=True)
server.wait_for_termination()
