"""Streams from each kind of caller, with slow readers, and with servers that die."""

import contextlib
import http.client
import json
import subprocess

import fixture
import grpc
from network import PATIENCE, network, read_all
from transfer_pb2 import Request

Code = grpc.StatusCode
MIB = 1 << 20
# A gigabyte, if anyone read it all.
FLOOD = {"reply_sizes": [64 << 10], "repeats": 16383}
# The broker's gRPC port lets a stream's window grow to 32 MiB.
MAX_UPLOAD_AHEAD = 40 * MIB
# Mostly the kernel's buffers.
MAX_DOWNLOAD_AHEAD = 16 * MIB


def command(to, method, *arguments):
    return [fixture.PROGRAMS / "waybill", "call", to, f"interop.Transfer/{method}", *arguments,
            "--broker", network.near.address]


@contextlib.contextmanager
def running(arguments):
    with subprocess.Popen(arguments, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def post(to, method, request, headers=None, broker=None):
    address = (broker or network.near)._http
    with contextlib.closing(http.client.HTTPConnection(address, timeout=PATIENCE)) as connection:
        connection.request("POST", f"/api/v1/call/{to}/interop.Transfer/{method}", json.dumps(request),
                           {"Content-Type": "application/json", **(headers or {})})
        with connection.getresponse() as response:
            yield response


def numbers_in(text):
    return [json.loads(line)["number"] for line in text.splitlines()]


class CppClientCases:
    def test_a_cpp_client_makes_every_kind_of_call(self):
        hold = self.hold_name()
        program = fixture.PROGRAMS / "interop_client"
        with running([program, network.near.address, self.stub.to, hold]) as client:
            self.server.await_output("holding " + hold)
            output, errors = client.communicate(timeout=PATIENCE)
        self.assertEqual(output.splitlines(), [
            "single 7", "download 31415 9 0 58979 OK", "upload 300 3000000", "exchange first 3 0 700000 OK",
            "trailer last", "failure 1 2 OUT_OF_RANGE", "cancel 5 CANCELLED"], errors)
        self.server.await_output("cancelled " + hold)


class GrpcClientCases:
    def test_replies_come_in_order_and_before_the_error(self):
        request = Request(reply_sizes=[0, 2000], repeats=999, code=15, message="end")
        call = self.stub.start("Download", request)
        self.assertEqual([reply.number for reply in read_all(call)], list(range(1, 2001)))
        self.assertEqual((call.code(), call.details()), (Code.DATA_LOSS, "end"))
        self.assertIn("waybill-id", dict(call.trailing_metadata()))

    def test_a_paused_reader_stops_only_its_own_server(self):
        before = self.sent_bytes()
        call = self.stub.start("Download", Request(**FLOOD))
        self.assertEqual([next(call).number for _ in range(100)], list(range(1, 101)))
        ahead = self.await_standstill(self.sent_bytes) - before - 100 * FLOOD["reply_sizes"][0]
        self.assertLess(ahead, MAX_DOWNLOAD_AHEAD)
        self.assertEqual([next(call).number for _ in range(100)], list(range(101, 201)))
        call.cancel()

    def test_a_paused_handler_stops_only_its_own_client(self):
        hold, sizes = self.hold_name(), []

        def flood():
            yield Request(hold=hold)
            for _ in range(4096):
                sizes.append(MIB // 4)
                yield Request(body=bytes(sizes[-1]))
        call = self.stub.start("Upload", flood())
        self.server.await_output("holding " + hold)
        self.assertLess(self.await_standstill(lambda: sum(sizes)), MAX_UPLOAD_AHEAD)
        call.cancel()
        self.server.await_output("cancelled " + hold)

    def test_authorization_goes_only_with_a_direct_call(self):
        request = Request(reply_sizes=[1], header="authorization")
        token = ("authorization", "Bearer for-the-server")
        self.assertEqual(self.stub.start("Single", request, [token]).result().header, token[1])
        self.assertEqual(next(self.stub.start("Download", request, [token])).header, token[1])
        as_json = {"reply_sizes": [1], "header": "authorization"}
        for method in ("Single", "Download"):
            with post(self.stub.to, method, as_json, dict([token])) as response:
                self.assertEqual(json.loads(response.readline())["reply"]["header"], token[1])

        stored = Request(body=b"payload-on-disk", reply_sizes=[1], header="authorization")
        queued = self.stub.start("Single", stored, [token, ("waybill-delivery", "persistent")])
        self.assertEqual(queued.result().header, "")
        files = b"".join(path.read_bytes() for path in (network.folder / "far").rglob("*.log"))
        self.assertIn(stored.body, files)
        self.assertNotIn(b"for-the-server", files)

    def test_a_server_that_dies_breaks_every_callers_stream(self):
        server = network.serve(self.SERVER, "Dying" + self.SERVER)
        stub = network.await_server("Dying" + self.SERVER)
        request = {"reply_sizes": [1], "hold": "for ever"}
        call = stub.start("Download", Request(**request))
        with post(stub.to, "Download", request) as response:
            with running(command(stub.to, "Download", json.dumps(request))) as process:
                self.assertEqual(next(call).number, 1)
                self.assertIn("reply", json.loads(response.readline()))
                self.assertEqual(numbers_in(process.stdout.readline()), [1])
                server.kill()
                self.assertEqual(process.wait(PATIENCE), 3)
                self.assertIn("UNAVAILABLE", process.stderr.read())
            self.assertEqual(json.loads(response.readline())["error"]["code"], "UNAVAILABLE")
            self.assertRaises(http.client.IncompleteRead, response.read)
        self.assertEqual((read_all(call), call.code()), ([], Code.UNAVAILABLE))
        self.assertEqual(dict(call.trailing_metadata())["waybill-progress"], "may-have-run")


class CommandLineCases:
    def call(self, method, *arguments, lines=""):
        return subprocess.run(command(self.stub.to, method, *arguments), input=lines, text=True,
                              capture_output=True, timeout=PATIENCE)

    def test_call_prints_a_line_for_each_reply_and_then_fails(self):
        done = self.call("Download", '{"reply_sizes": [1, 2, 3], "code": 5, "message": "no more"}')
        self.assertEqual((done.returncode, numbers_in(done.stdout)), (1, [1, 2, 3]))
        self.assertIn("NOT_FOUND: no more", done.stderr)
        missing = self.call("MissingStream", "{}")
        self.assertEqual((missing.returncode, missing.stdout), (1, ""))
        self.assertIn("UNIMPLEMENTED", missing.stderr)

    def test_call_sends_each_line_of_its_input(self):
        done = self.call("Upload", "--json", lines='{"body": "AAAA"}\n\n' * 10000)
        reply = json.loads(done.stdout)["reply"]
        self.assertEqual((done.returncode, reply["number"], reply["total_bytes"]), (0, 10000, "30000"))
        self.assertEqual(numbers_in(self.call("Upload", "{}").stdout), [1])
        self.assertEqual(numbers_in(self.call("Upload").stdout), [0])

    def test_call_answers_a_line_before_the_next_and_ends_with_the_handler(self):
        with running(command(self.stub.to, "Exchange")) as process:
            for number in (1, 2):
                print('{"reply_sizes": [1]}', file=process.stdin, flush=True)
                self.assertEqual(numbers_in(process.stdout.readline()), [number])
            print('{"code": 3}', file=process.stdin, flush=True)
            self.assertEqual(process.wait(PATIENCE), 1)

    def test_a_bad_line_cancels_the_call(self):
        with running(command(self.stub.to, "Upload", "--header", "upload-name=bad-line")) as process:
            print(json.dumps({"hold": self.hold_name()}), file=process.stdin, flush=True)
            self.server.await_output("holding " + self.hold_name())
            output, errors = process.communicate('{"bodie": ""}\n', PATIENCE)
        self.assertEqual((process.returncode, output), (1, ""))
        self.assertRegex(errors, "line 2: .*bodie")
        self.server.await_output("broken bad-line")

    def test_call_ends_when_its_output_is_closed(self):
        with running(command(self.stub.to, "Download", json.dumps(FLOOD))) as process:
            process.stdout.readline()
            process.stdout.close()
            self.assertEqual(process.wait(PATIENCE), 1)


class HttpCases:
    def test_replies_come_as_json_lines(self):
        with post(self.stub.to, "Download", {"reply_sizes": [1], "repeats": 999}) as response:
            lines = [json.loads(line) for line in response.read().splitlines()]
        self.assertEqual(response.headers["Content-Type"], "application/x-ndjson")
        self.assertRegex(response.headers["waybill-id"], r"^near\.")
        self.assertEqual([line["reply"]["number"] for line in lines[:-1]], list(range(1, 1001)))
        self.assertEqual(lines[-1], {"end": {"replies": 1000}})

    def test_replies_come_as_server_sent_events(self):
        request = {"reply_sizes": [1], "code": 9, "message": "one\n\nevent: end"}
        with post(self.stub.to, "Download", request, {"Accept": "text/event-stream"}) as response:
            reply, error, rest = response.read().decode().split("\n\n")
        self.assertEqual(response.headers["Content-Type"], "text/event-stream")
        self.assertEqual(json.loads(reply.removeprefix("data: "))["reply"]["number"], 1)
        error = json.loads(error.removeprefix("event: error\ndata: "))["error"]
        self.assertEqual((error["code"], error["message"]), ("FAILED_PRECONDITION", request["message"]))
        self.assertEqual(rest, "")

    def test_an_error_before_the_first_reply_has_its_own_status(self):
        for method, request, headers, status in (
                ("Download", {"code": 5}, {}, 404), ("Download", {"bodie": 1}, {}, 400),
                ("Upload", {}, {}, 501), ("Download", {}, {"waybill-delivery": "transient"}, 400),
                ("Download", {"hold": "late"}, {"waybill-timeout": "50ms"}, 504)):
            with post(self.stub.to, method, request, headers) as response:
                self.assertEqual((response.status, list(json.loads(response.read()))), (status, ["error"]))

    def test_a_paused_http_client_stops_only_its_own_server(self):
        before = self.sent_bytes()
        with post(self.stub.to, "Download", FLOOD) as response:
            self.assertLess(self.await_standstill(self.sent_bytes) - before, MAX_DOWNLOAD_AHEAD)
            numbers = [json.loads(response.readline())["reply"]["number"] for _ in range(50)]
        self.assertEqual(numbers, list(range(1, 51)))

    def test_an_http_client_that_leaves_cancels_the_call(self):
        with post(self.stub.to, "Download", {"reply_sizes": [1], "hold": self.hold_name()}):
            self.server.await_output("holding " + self.hold_name())
        self.server.await_output("cancelled " + self.hold_name())

    def test_openapi_describes_the_methods_that_http_can_call(self):
        paths = network.near.request("GET", "/api/v1/openapi.json")[1]["paths"]
        prefix = f"/api/v1/call/{self.stub.to}/interop.Transfer/"
        self.assertIn("text/event-stream", paths[prefix + "Download"]["post"]["responses"]["200"]["content"])
        self.assertNotIn(prefix + "Upload", paths)
