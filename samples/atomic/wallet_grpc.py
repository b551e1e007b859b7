"""An atomic gRPC endpoint, with only grpcio and generated code.

    wallet_grpc.py PORT TOKEN_FILE

It needs the Python code of wallet.proto, waybill/options.proto and waybill/endpoint.proto on its path.
"""

import hmac
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from wallet_pb2 import Balance, Booked, Booking
from waybill.endpoint_pb2 import Answer, Event, Request, State
from waybill.endpoint_pb2_grpc import AtomicHandlerServicer, add_AtomicHandlerServicer_to_server


def book(request: Request, context: grpc.ServicerContext) -> Answer:
    booking, state = Booking.FromString(request.payload), Balance.FromString(request.state.value)
    if state.cents + booking.cents < 0:
        context.abort(grpc.StatusCode.INVALID_ARGUMENT, f"the balance is only {state.cents}")
    balance = Balance(cents=state.cents + booking.cents)
    booked = Booked(owner=booking.owner, cents=booking.cents, balance=balance.cents)
    return Answer(
        reply=balance.SerializeToString(),
        state=State(type="sample.Balance", value=balance.SerializeToString()),
        events=[Event(topic="wallets.booked", type="sample.Booked", payload=booked.SerializeToString())])


class Wallets(AtomicHandlerServicer):
    def __init__(self, token: bytes) -> None:
        self._authorization = b"Bearer " + token

    def Handle(self, request: Request, context: grpc.ServicerContext) -> Answer:
        shown = dict(context.invocation_metadata()).get("authorization", "")
        if not hmac.compare_digest(shown.encode(), self._authorization):
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "wrong token")
        if request.method != "sample.Wallets/Book":
            context.abort(grpc.StatusCode.UNIMPLEMENTED, "no such method")
        return book(request, context)


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    server = grpc.server(ThreadPoolExecutor(8))
    add_AtomicHandlerServicer_to_server(Wallets(Path(sys.argv[2]).read_bytes().strip()), server)
    port = server.add_insecure_port(f"127.0.0.1:{sys.argv[1]}")
    server.start()
    print(f"listening on 127.0.0.1:{port}", flush=True)
    server.wait_for_termination()


if __name__ == "__main__":
    main()
