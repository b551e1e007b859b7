"""Streams across two hops: Python, C++, command-line and HTTP callers, and Python and C++ servers."""

import json
import unittest
from pathlib import Path

import fixture
import grpc
import reflection_pb2
from edge_cases import CommandLineCases, CppClientCases, GrpcClientCases, HttpCases, post
from google.protobuf import descriptor_pb2
from grpc_cases import INITIAL, GrpcCases
from network import PATIENCE, Stub, Test, network, read_all, start_network
from transfer_pb2 import Request

Code = grpc.StatusCode
setUpModule = start_network


class CppServerTest(GrpcCases, GrpcClientCases, CppClientCases, CommandLineCases, HttpCases, Test):
    SERVER = "Cpp"

    def start_upload(self, name):
        """Returns once the handler runs."""
        requests = self.requests(Request())
        call = self.stub.start("Upload", requests, [("upload-name", name), INITIAL])
        call.initial_metadata()
        return call, requests

    def test_a_cancelled_upload_never_looks_complete(self):
        for attempt in range(20):
            name = self.hold_name(attempt)
            self.start_upload(name)[0].cancel()
            self.assertEqual(self.ending_of(name), "broken")

    def test_an_upload_with_a_request_that_is_too_large_never_looks_complete(self):
        # The broker refuses the first, and gRPC itself the second.
        for mebibytes, code in ((3, Code.INVALID_ARGUMENT), (24, Code.RESOURCE_EXHAUSTED)):
            name = self.hold_name(mebibytes)
            call, requests = self.start_upload(name)
            requests.send(Request(body=bytes(mebibytes << 20)))
            requests.close()
            self.assertEqual(call.code(), code)
            self.assertEqual(self.ending_of(name), "broken")

    def ending_of(self, name):
        lines = self.server.await_output(name).output().splitlines()
        return next(line.split()[0] for line in lines if line.endswith(name))

    def test_reflection_says_which_sides_stream(self):
        invoke = network.channel.stream_stream(
            "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
            reflection_pb2.ServerReflectionRequest.SerializeToString,
            reflection_pb2.ServerReflectionResponse.FromString)
        request = reflection_pb2.ServerReflectionRequest(file_containing_symbol="interop.Transfer.Exchange")
        response = next(invoke(iter([request]), PATIENCE, [("waybill-to", self.stub.to)]))
        file = descriptor_pb2.FileDescriptorProto.FromString(
            response.file_descriptor_response.file_descriptor_proto[0])
        sides = [(method.client_streaming, method.server_streaming) for method in file.service[0].method[:4]]
        self.assertEqual(sides, [(False, False), (False, True), (True, False), (True, True)])


class PythonServerTest(GrpcCases, GrpcClientCases, CppClientCases, Test):
    SERVER = "Python"

    def test_streams_are_outside_an_endpoints_concurrency_but_not_its_reply_limit(self):
        network.serve("Python", "Narrow", "--endpoint-concurrency", "1", "--endpoint-max-reply-size", "1KiB")
        stub = network.await_server("Narrow")
        calls = [stub.start("Download", Request(reply_sizes=[1], hold="open")) for _ in range(3)]
        self.assertEqual([next(call).number for call in calls], [1, 1, 1])
        self.assertEqual(stub.start("Single", Request()).code(), Code.OK)
        large = stub.start("Download", Request(reply_sizes=[1000, 2000, 1]))
        self.assertEqual((len(read_all(large)), large.code()), (1, Code.RESOURCE_EXHAUSTED))
        for call in calls:
            call.cancel()

    def test_a_server_without_reflection_streams_once_the_broker_has_its_schema(self):
        network.serve("Python", "Plain", server_flags=["--no-reflection"])
        stub = network.stub("Plain")
        fixture.eventually(lambda: stub.start("Single", Request()).code() == Code.OK)
        for call in (stub.start("Download", Request(reply_sizes=[1, 1])),
                     stub.start("Exchange", iter([Request(), Request()]))):
            self.assertEqual(read_all(call), [])
            self.assertIn("waybill schema add", call.details())
        network.far.cli("schema", "add", "Plain", Path(__file__).with_name("transfer.proto"))
        network.await_server("Plain")
        self.assertEqual(len(list(stub.start("Download", Request(reply_sizes=[1, 1])))), 2)

    def test_a_stream_that_finds_its_server_gone_goes_to_another(self):
        network.serve("Cpp", "Mixed").await_output("serving")
        python = network.serve("Python", "Mixed")
        stub = network.await_server("Mixed")
        fixture.eventually(lambda: network.far.status("Mixed")["instances"] == 2)
        python.kill()
        for _ in range(4):
            self.assertEqual(stub.start("Upload", iter([Request(), Request()])).result().number, 2)


class BrokerTest(Test):
    def test_a_broker_in_between_that_dies_breaks_the_streams_at_both_ends(self):
        request = Request(reply_sizes=[1], hold=self.hold_name())
        calls = [network.stub(name).start("Exchange", self.requests(request)) for name in network.servers]
        for server in network.servers.values():
            server.await_output("holding " + request.hold)
        self.assertEqual([next(call).number for call in calls], [1, 1])
        network.middle.process.kill()
        self.addCleanup(network.await_server, "Cpp")
        self.addCleanup(network.middle.start)
        for call, server in zip(calls, network.servers.values()):
            self.assertEqual((read_all(call), call.code()), ([], Code.UNAVAILABLE))
            server.await_output("cancelled " + request.hold)

    def test_accounts_hold_for_streams_and_a_broker_that_stops_says_so(self):
        config = ""
        for name, rights in (("ops", 'role = "admin"'), ("Idle", 'role = "application"\ncall = []')):
            network.write(f"{name}.token", name * 8)
            config += f'[[account]]\nname = "{name}"\ntoken_file = "{name}.token"\n{rights}\n'
        broker = fixture.Broker(network, config, "guarded")
        command = [fixture.PROGRAMS / "interop_server", "Cpp", "--broker", broker.address]
        fixture.Process(network, command, {"WAYBILL_TOKEN": "ops" * 8}).await_output("serving")
        stub = Stub(self.enterContext(network.dial(broker)), "Cpp")
        request = {"reply_sizes": [1], "header": "authorization", "hold": "until the end"}

        def start(token):
            return stub.start("Download", Request(**request), [("authorization", "Bearer " + token)])
        self.assertEqual(start("wrong").code(), Code.UNAUTHENTICATED)
        self.assertEqual(start("Idle" * 8).code(), Code.PERMISSION_DENIED)
        call = start("ops" * 8)
        self.assertEqual(next(call).header, "")
        with post("Cpp", "Download", request, {"Authorization": "Bearer " + "ops" * 8}, broker) as response:
            self.assertEqual(json.loads(response.readline())["reply"]["header"], "")
            self.assertEqual(broker.process.stop(), 0)
            self.assertEqual(json.loads(response.readline())["error"]["code"], "UNAVAILABLE")
        self.assertEqual((read_all(call), call.code()), ([], Code.UNAVAILABLE))


if __name__ == "__main__":
    unittest.main()
