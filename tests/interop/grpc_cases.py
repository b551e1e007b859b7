"""gRPC's interoperability cases, from a stock client through three brokers to each server.

The names and the sizes are those of the cases in gRPC's documentation.
"""

import grpc
from network import PATIENCE, network, read_all
from transfer_pb2 import Request

Code = grpc.StatusCode
REQUEST_SIZES = [27182, 8, 1828, 45904]
REPLY_SIZES = [31415, 9, 2653, 58979]
INITIAL = ("x-grpc-test-echo-initial", "test_initial_metadata_value")
TRAILING = ("x-grpc-test-echo-trailing-bin", b"\xab\xab\xab")


class GrpcCases:
    def test_large_unary(self):
        reply = self.stub.start("Single", Request(body=bytes(271828), reply_sizes=[314159])).result()
        self.assertEqual(reply.body, bytes(314159))

    def test_client_streaming(self):
        total = self.stub.start("Upload", (Request(body=bytes(size)) for size in REQUEST_SIZES)).result()
        self.assertEqual((total.number, total.total_bytes), (4, 74922))

    def test_server_streaming(self):
        replies = self.stub.start("Download", Request(reply_sizes=REPLY_SIZES))
        self.assertEqual([len(reply.body) for reply in replies], REPLY_SIZES)

    def test_ping_pong(self):
        requests = self.requests()
        call = self.stub.start("Exchange", requests)
        for request_size, reply_size in zip(REQUEST_SIZES, REPLY_SIZES):
            requests.send(Request(body=bytes(request_size), reply_sizes=[reply_size]))
            self.assertEqual(len(next(call).body), reply_size)
        requests.close()
        self.assertEqual((list(call), call.code()), ([], Code.OK))

    def test_empty_stream(self):
        call = self.stub.start("Exchange", iter([]))
        self.assertEqual((list(call), call.code()), ([], Code.OK))

    def test_cancel_after_begin(self):
        call = self.stub.start("Upload", self.requests())
        call.cancel()
        self.assertEqual(call.code(), Code.CANCELLED)
        self.assertEqual(self.stub.start("Upload", iter([Request()])).result().number, 1)

    def test_cancel_after_first_response(self):
        first = Request(body=bytes(27182), reply_sizes=[31415], hold=self.hold_name())
        call = self.stub.start("Exchange", self.requests(first))
        self.assertEqual(len(next(call).body), 31415)
        self.server.await_output("holding " + first.hold)
        call.cancel()
        self.assertEqual(call.code(), Code.CANCELLED)
        self.server.await_output("cancelled " + first.hold)

    def test_timeout_on_sleeping_server(self):
        call = self.stub.start("Exchange", self.requests(Request(body=bytes(27182))), timeout=0.001)
        self.assertEqual((read_all(call), call.code()), ([], Code.DEADLINE_EXCEEDED))

    def test_a_deadline_ends_the_handler(self):
        # On a busy machine, a short deadline may pass before the handler has started.
        for timeout in (0.2, 1, 5, PATIENCE):
            request = Request(reply_sizes=[1], hold=self.hold_name(timeout))
            call = self.stub.start("Download", request, timeout=timeout)
            replies = read_all(call)
            self.assertEqual(call.code(), Code.DEADLINE_EXCEEDED)
            if replies:
                break
        self.server.await_output("cancelled " + request.hold)

    def test_status_code_and_message(self):
        self.check_status("test status message")

    def test_special_status_message(self):
        self.check_status("\t\ntest with whitespace\r\nand Unicode BMP \u263a and non-BMP \U0001f608\t\n")

    def check_status(self, message):
        request = Request(code=2, message=message)
        for method, argument in (("Single", request), ("Download", request), ("Upload", iter([request])),
                                 ("Exchange", iter([request]))):
            call = self.stub.start(method, argument)
            if method in ("Download", "Exchange"):
                self.assertEqual(read_all(call), [])
            self.assertEqual((call.code(), call.details()), (Code.UNKNOWN, message), method)

    def test_unimplemented_method(self):
        self.assertEqual(self.stub.start("Missing", Request()).code(), Code.UNIMPLEMENTED)
        call = self.stub.start("MissingStream", self.requests(Request()))
        self.assertEqual((read_all(call), call.code()), ([], Code.UNIMPLEMENTED))

    def test_unimplemented_service(self):
        for metadata in ([], [("waybill-to", self.stub.to)]):
            invoke = network.channel.unary_unary("/interop.UnimplementedService/UnimplementedCall")
            self.assertEqual(invoke.future(b"", PATIENCE, metadata).code(), Code.UNIMPLEMENTED)

    def test_custom_metadata(self):
        request = Request(body=bytes(271828), reply_sizes=[314159])
        calls = [("Download", request), ("Upload", iter([request])), ("Exchange", iter([request]))]
        # A unary handler in C++ has no way to send metadata.
        for method, argument in calls + ([] if self.SERVER == "Cpp" else [("Single", request)]):
            call = self.stub.start(method, argument, [INITIAL, TRAILING])
            if method in ("Download", "Exchange"):
                self.assertEqual(len(list(call)), 1)
            self.assertEqual(call.code(), Code.OK, method)
            self.assertIn(INITIAL, call.initial_metadata(), method)
            self.assertIn(TRAILING, call.trailing_metadata(), method)

    def test_initial_metadata_comes_before_any_message(self):
        call = self.stub.start("Exchange", self.requests(), [INITIAL])
        self.assertIn(INITIAL, call.initial_metadata())
        self.assertTrue(call.is_active())
        call.cancel()

    def test_metadata_comes_with_an_error(self):
        call = self.stub.start("Download", Request(code=5, message="none"), [INITIAL, TRAILING])
        self.assertEqual((read_all(call), call.code()), ([], Code.NOT_FOUND))
        self.assertIn(INITIAL, call.initial_metadata())
        self.assertIn(TRAILING, call.trailing_metadata())
