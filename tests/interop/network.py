"""Three brokers in a row, with a Python and a C++ server of transfer.proto on the last."""

import queue
import sys
import unittest
from pathlib import Path

import fixture
import grpc
from transfer_pb2 import Reply, Request

SERVERS = ("Python", "Cpp")
PATIENCE = fixture.PATIENCE_SECONDS


class Stub:
    """What grpcio generates for the service, with the receiver and a deadline on each call."""

    KINDS = {"Single": "unary_unary", "Download": "unary_stream", "Upload": "stream_unary",
             "Exchange": "stream_stream", "CountSent": "unary_unary", "Missing": "unary_unary",
             "MissingStream": "stream_stream"}

    def __init__(self, channel, to):
        self.channel = channel
        self.to = to

    def start(self, method, request, metadata=(), timeout=PATIENCE):
        """Returns the call under way: an iterator of its replies, or a future if it has only one."""
        kind = self.KINDS[method]
        invoke = getattr(self.channel, kind)(
            f"/interop.Transfer/{method}", Request.SerializeToString, Reply.FromString)
        invoke = invoke.future if kind.endswith("unary") else invoke
        return invoke(request, metadata=[("waybill-to", self.to), *metadata], timeout=timeout)


class Requests:
    """The requests of a stream, given one at a time."""

    def __init__(self, *first):
        self._queue = queue.SimpleQueue()
        for request in first:
            self.send(request)

    def send(self, request):
        self._queue.put(request)

    def close(self):
        self._queue.put(None)

    def __iter__(self):
        return self

    def __next__(self):
        if (request := self._queue.get()) is None:
            raise StopIteration
        return request


def read_all(call):
    """The replies of a stream, however it ends."""
    replies = []
    try:
        for reply in call:
            replies.append(reply)
    except grpc.RpcError:
        pass
    return replies


class Network(fixture.Test):
    def start(self):
        self.setUp()
        address = self.free_address()
        config = ('[broker]\nmax_message_size = "2MiB"\n'
                  f'[[node]]\nname = "middle"\naddress = "{address}"\nlinks = ["near", "far"]\n'
                  '[[node]]\nname = "near"\n[[node]]\nname = "far"\n')
        self.middle = fixture.Broker(self, config, "middle", address)
        self.near = fixture.Broker(self, config, "near")
        self.far = fixture.Broker(self, config, "far")
        self.channel = self.enterContext(self.dial(self.near))
        self.servers = {name: self.serve(name, name) for name in SERVERS}
        for name in SERVERS:
            self.await_server(name)

    @staticmethod
    def dial(broker):
        return grpc.insecure_channel(
            broker.address, [("grpc.enable_http_proxy", 0), ("grpc.http2.bdp_probe", 0)])

    def serve(self, kind, application, *flags, server_flags=()):
        if kind == "Cpp":
            return fixture.Process(
                self, [fixture.PROGRAMS / "interop_server", application, "--broker", self.far.address])
        address = self.free_address()
        script = Path(__file__).with_name("python_server.py")
        server = fixture.Process(self, [sys.executable, "-B", script, address, *server_flags])
        server.await_output("ready")
        self.far.cli("app", "add", application, "--endpoint", f"grpc://{address}", *flags)
        return server

    def await_server(self, application):
        """Waits until the first broker has the schema, and a call gets through."""
        stub = self.stub(application)
        fixture.eventually(lambda: stub.to in str(self.near.request("GET", "/api/v1/services")[1]))
        fixture.eventually(lambda: stub.start("Single", Request()).code() == grpc.StatusCode.OK)
        return stub

    def stub(self, application):
        return Stub(self.channel, f"{application}@far")


network = Network()


def start_network():
    unittest.addModuleCleanup(network.doCleanups)
    network.start()


class Test(unittest.TestCase):
    SERVER = "Cpp"

    def setUp(self):
        self.stub = network.stub(self.SERVER)
        self.server = network.servers[self.SERVER]

    def requests(self, *first):
        requests = Requests(*first)
        self.addCleanup(requests.close)
        return requests

    def await_standstill(self, measure):
        """Returns the measure once it stays the same while twenty other streams come and go."""
        def standstill():
            before = measure()
            for _ in range(20):
                self.assertEqual(len(list(self.stub.start("Download", Request(reply_sizes=[1])))), 1)
            # Those streams count as sent bytes too.
            return before > 0 and measure() <= before + 20 and before
        return fixture.eventually(standstill)

    def sent_bytes(self):
        return self.stub.start("CountSent", Request()).result().total_bytes

    def hold_name(self, suffix=""):
        """A name for Request.hold that no other test uses."""
        return f"{self.id()}{suffix};"
