"""Real brokers export spans to a collector.

With WAYBILL_TEST_OTEL, a prefix that has conda-forge's proto-opentelemetry-proto and otel-tui, requests are
decoded with OpenTelemetry's own schema, and one test exports to the OpenTelemetry Collector's receiver.
"""

import fcntl
import importlib
import os
import pty
import select
import socket
import ssl
import struct
import subprocess
import sys
import tempfile
import termios
import unittest
from pathlib import Path

from harness import ENVIRONMENT, ROOT, Broker, Case, eventually

OTEL = os.environ.get("WAYBILL_TEST_OTEL")
TRACE = "0af7651916cd43dd8448eb211c80319c"
CALLER = "b7ad6b7169203331"
TRACED = ("--header", f"traceparent=00-{TRACE}-{CALLER}-01")
EXPORTED = "waybill_spans_exported_total"
BUFFERED = "waybill_spans_buffered"


def load_schema():
    if OTEL:
        folder = Path(OTEL) / "share/opentelemetry/opentelemetry-proto"
        module = "opentelemetry.proto.collector.trace.v1.trace_service_pb2"
    else:
        folder, module = ROOT / "broker/gateways/otlp", "otlp_pb2"
    with tempfile.TemporaryDirectory() as generated:
        subprocess.run(["/usr/bin/protoc", "-I", folder, "--python_out", generated, *folder.rglob("*.proto")],
                       check=True)
        sys.path.insert(0, generated)
        return importlib.import_module(module)


SCHEMA = load_schema()


def dropped(reason):
    return f'waybill_spans_dropped_total{{reason="{reason}"}}'


def attributes(message):
    return {one.key: getattr(one.value, one.value.WhichOneof("value")) for one in message.attributes}


def telemetry(address, scheme="http"):
    return f'[telemetry]\notlp = "{scheme}://{address}"\nsample = 1\n'


class Collector:
    def __init__(self, case, **options):
        self.requests = []
        self.headers = None
        # Given once each, before the requests are taken.
        self.answers = []
        self.address = case.serve(self._answer, **options)

    def _answer(self, request, body):
        if self.answers:
            return self.answers.pop(0)
        if (request.path, request.headers["Content-Type"]) != ("/v1/traces", "application/x-protobuf"):
            return 404, b""
        self.headers = request.headers
        self.requests.append(body)
        return 200, b""

    def spans(self):
        spans = []
        for body in list(self.requests):
            request = SCHEMA.ExportTraceServiceRequest.FromString(body)
            request.DiscardUnknownFields()
            assert request.ByteSize() == len(body), "the request has fields that the schema lacks"
            spans += [span for one in request.resource_spans for scope in one.scope_spans
                      for span in scope.spans]
        return spans

    def await_spans(self, count):
        eventually(lambda: len(self.spans()) >= count)
        return self.spans()


class TraceTest(Case):
    def setUp(self):
        super().setUp()
        self.collector = Collector(self)
        self.hub_address = self.free_address()
        self.config = telemetry(self.collector.address) + f"""
            [[node]]
            name = "hub"
            address = "{self.hub_address}"
            links = ["shop"]
            [[node]]
            name = "shop"
            """

    def test_one_trace_shows_waits_hops_and_attempts_across_a_restart(self):
        seen = []

        def webhook(request, _):
            seen.append(request.headers["traceparent"])
            return (500, b"card 4111 is bad") if len(seen) == 1 else (200, b"")

        self.config += f"""
            [[application]]
            name = "Billing"
            nodes = ["hub"]
            retry = {{ first = "10ms" }}
            endpoint = ["http://{self.serve(webhook)}/hook/4111"]
            """
        shop = Broker(self, self.config, "shop")
        sent = shop.cli("send", "Billing@hub", "card 4111", "--key", "key 4111", "--header", "card=no 4111",
                        *TRACED)
        self.assertEqual(shop.stop(), 0)
        shop.start()
        Broker(self, self.config, "hub", self.hub_address)

        send, *steps = self.collector.await_spans(7)
        self.assertEqual((send.name, send.parent_span_id.hex()), ("send message", CALLER))
        self.assertEqual([(span.name, attributes(span)["waybill.node"]) for span in steps],
                         [("wait for link", "shop"), ("hop to hub", "hub"), ("wait for queue", "hub"),
                          ("attempt message", "hub"), ("wait for retry", "hub"), ("attempt message", "hub")])
        for before, span in zip([send, *steps], steps):
            self.assertEqual((span.trace_id.hex(), span.parent_span_id), (TRACE, send.span_id))
            self.assertEqual(attributes(span)["messaging.message.id"], sent)
            self.assertAlmostEqual(span.start_time_unix_nano, before.end_time_unix_nano, delta=2e6)
        attempts = [steps[3], steps[5]]
        self.assertEqual([(attributes(span)["waybill.attempt"], span.status.code) for span in attempts],
                         [(1, 2), (2, 0)])
        self.assertEqual(seen, [f"00-{TRACE}-{span.span_id.hex()}-01" for span in attempts])
        for secret in (b" 4111", b"/4111"):
            self.assertNotIn(secret, b"".join(self.collector.requests))

    def test_a_direct_call_and_a_result_cross_a_link(self):
        hub = Broker(self, self.config, "hub", self.hub_address)
        shop = Broker(self, self.config, "shop")
        hub.receiver("Stock", "--reply", "12")
        shop.cli("send", "Stock@hub", "bolts", "--request", "--delivery", "persistent", *TRACED)
        self.assertCountEqual([span.name for span in self.collector.await_spans(8)],
                              ["send message", "wait for link", "hop to hub", "wait for queue",
                               "attempt message", "send result", "wait for link", "hop to shop"])
        self.collector.requests.clear()
        self.assertEqual(shop.cli("send", "Stock@hub", "bolts", "--request", "--delivery", "direct"), "12")
        spans = {span.name: span for span in self.collector.await_spans(4)}
        call = spans.pop("call message")
        self.assertEqual(call.parent_span_id, b"")
        self.assertEqual({name: span.parent_span_id for name, span in spans.items()},
                         dict.fromkeys(["hop to hub", "wait for queue", "attempt message"], call.span_id))


class BadCollectorTest(Case):
    def test_a_hanging_collector_costs_a_bounded_buffer_and_holds_up_nothing(self):
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        broker = Broker(self, telemetry(f"127.0.0.1:{listener.getsockname()[1]}"))
        broker.cli("send", "Jobs", "--lines", stdin="job\n" * 20_000)
        metrics = broker.metrics()
        self.assertEqual(metrics['waybill_queue_messages{application="Jobs"}'], 20_000)
        self.assertLessEqual(metrics[BUFFERED], 16_384 + 1024)
        self.assertEqual(metrics[BUFFERED] + metrics[dropped("buffer_full")], 20_000)
        self.assertEqual(broker.stop(), 0)

    def test_spans_wait_for_a_collector_that_starts_late(self):
        address = self.free_address()
        broker = Broker(self, telemetry(address))
        broker.cli("send", "Jobs", "job")
        eventually(lambda: broker.lines("cannot export spans"))
        Collector(self, address=address).await_spans(1)
        eventually(lambda: broker.lines("takes all spans again"))
        self.assertEqual(len(broker.lines("cannot export spans")), 1)

    def test_only_temporary_refusals_are_tried_again(self):
        collector = Collector(self)
        partial = SCHEMA.ExportTraceServiceResponse(partial_success={"rejected_spans": 99})
        collector.answers = [(400, b""), (200, partial.SerializeToString()), (503, b"")]
        broker = Broker(self, telemetry(collector.address))
        for refused, exported in [(1, 0), (2, 0), (2, 1)]:
            broker.cli("send", "Jobs", "job")
            eventually(lambda: broker.metrics()[BUFFERED] == 0)
            metrics = broker.metrics()
            self.assertEqual((metrics[dropped("refused")], metrics[EXPORTED]), (refused, exported))

    def test_a_reload_turns_export_on_moves_it_and_turns_it_off(self):
        broker = Broker(self, "[broker]\n")
        broker.reload(telemetry(self.free_address()))
        broker.cli("send", "Jobs", "job")
        eventually(lambda: broker.lines("cannot export spans"))
        broker.reload(telemetry(Collector(self).address))
        eventually(lambda: broker.metrics()[EXPORTED] == 1)
        broker.reload(telemetry(self.free_address()))
        broker.cli("send", "Jobs", "job")
        broker.reload("[broker]\n")
        broker.cli("send", "Jobs", "job")
        eventually(lambda: broker.metrics()[BUFFERED] == 0)
        self.assertEqual((broker.metrics()[dropped("undelivered")], broker.metrics()[EXPORTED]), (1, 1))

    def test_https_needs_a_trusted_certificate_and_carries_the_token(self):
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=collector",
                        "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "cert.pem"],
                       cwd=self.folder, check=True, capture_output=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.folder / "cert.pem", self.folder / "key.pem")
        collector = Collector(self, tls=tls)
        (self.folder / "token").write_text("s3cret\n")
        config = telemetry(collector.address, "https") + 'token_file = "token"\n'
        broker = Broker(self, config)
        broker.cli("send", "Jobs", "job")
        self.assertIn("certificate", eventually(lambda: broker.lines("cannot export spans"))[0])
        broker.reload(config + 'authority = "cert.pem"\n')
        collector.await_spans(1)
        self.assertEqual(collector.headers["Authorization"], "Bearer s3cret")


@unittest.skipUnless(OTEL, "needs WAYBILL_TEST_OTEL")
class RealCollectorTest(Case):
    def test_it_takes_and_shows_the_spans(self):
        address = self.free_address()
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 50, 250, 0, 0))
        self.spawn(["setsid", "--ctty", f"{OTEL}/bin/otel-tui", "--host", "127.0.0.1",
                    "--http", address.split(":")[1], "--grpc", self.free_address().split(":")[1],
                    "--disable-internal-metrics"], stdin=terminal, stdout=terminal, stderr=terminal,
                   env={**ENVIRONMENT, "TERM": "xterm", "HOME": str(self.folder)})
        broker = Broker(self, telemetry(address) + 'service_name = "parcels"\n')
        broker.cli("send", "Jobs", "job", *TRACED)
        broker.cli("receive", "Jobs", "--count", "1")
        shown = bytearray()

        def is_taken_and_shown():
            while select.select([screen], [], [], 0)[0]:
                shown.extend(os.read(screen, 65536))
            return b"parcels" in shown and broker.metrics()[EXPORTED] == 3

        eventually(is_taken_and_shown)


if __name__ == "__main__":
    unittest.main()
