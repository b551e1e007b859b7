"""Durable reply streams and watches between real processes: the command line, HTTP and stock gRPC."""

import http.client
import itertools
import json
import subprocess
import sys
import unittest
from pathlib import Path

import fixture
import grpc
from jobs_pb2 import Job, Step

PROTO = Path(__file__).resolve().with_name("jobs.proto")
RUN = "jobs.Jobs/Run"
SMALL_STREAMS = '[broker]\nmax_stream_size = "512KiB"\n'
SSE = {"Accept": "text/event-stream"}


def events_of(response):
    """Server-sent events, each as a dictionary of its fields."""
    event = {}
    for line in response:
        name, _, value = line.decode().rstrip("\n").partition(": ")
        if name in ("id", "event", "data"):
            event[name] = json.loads(value) if name == "data" else value
        elif event:
            yield event
            event = {}


class Test(fixture.Test):
    def serve(self, broker):
        command = [fixture.PROGRAMS / "job_server", "--broker", broker.address]
        return fixture.Process(self, command).await_output("serving on node")

    def start_cli(self, broker, *arguments):
        command = [fixture.PROGRAMS / "waybill", *map(str, arguments), "--broker", broker.address]
        process = self.enterContext(
            subprocess.Popen(command, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE))
        self.addCleanup(process.kill)
        return process

    def open(self, broker, path, headers=None, body=None):
        connection = http.client.HTTPConnection(broker._http, timeout=fixture.PATIENCE_SECONDS)
        self.addCleanup(connection.close)
        connection.request("GET" if body is None else "POST", "/api/v1/" + path,
                           None if body is None else json.dumps(body),
                           {"Content-Type": "application/json", **(headers or {})})
        return connection.getresponse()

    def post_job(self, broker, to, *flags, **job):
        return broker.cli("call", to, RUN, json.dumps(job), "--proto", PROTO, "--no-wait", *flags).strip()


class NetworkTest(Test):
    """Three brokers in a row, with the handler on the last."""

    def setUp(self):
        super().setUp()
        address = self.free_address()
        config = (f'{SMALL_STREAMS}[[node]]\nname = "middle"\naddress = "{address}"\n'
                  'links = ["near", "far"]\n[[node]]\nname = "near"\n[[node]]\nname = "far"\n')
        self.middle = fixture.Broker(self, config, "middle", address)
        self.near = fixture.Broker(self, config, "near")
        self.far = fixture.Broker(self, config, "far")
        self.server = self.serve(self.far)
        fixture.eventually(lambda: "Jobs@far" in str(self.near.request("GET", "/api/v1/services")[1]))

    def test_each_reply_comes_once_and_in_order_while_every_process_is_killed_in_turn(self):
        # The limit keeps the handler less than 600 replies ahead, so each kill meets a running call.
        for resumes, victims in ((True, ["handler", "far", "near"]), (False, ["middle", "far", "handler"])):
            call = self.post_job(self.near, "Jobs@far", steps=2800, padding=1000, resumes=resumes)
            replies = []
            for victim, broker in zip(victims, itertools.cycle([self.near, self.middle])):
                reader = self.start_cli(broker, "stream", call, "--after", len(replies), "--json")
                replies += [json.loads(reader.stdout.readline()) for _ in range(10)]
                self.restart(victim)
                replies += [json.loads(reader.stdout.readline()) for _ in range(790)]
                reader.kill()
            rest = self.far.cli("stream", call, "--after", len(replies), "--json")
            replies += map(json.loads, rest.splitlines())
            self.assertEqual([(one["number"], one["reply"]["number"]) for one in replies],
                             [(number, number) for number in range(1, 2801)])
            self.assertGreater(replies[-1]["reply"]["attempt"], 1)
            self.assertEqual(replies[-1]["reply"]["first"] > 1, resumes)

    def restart(self, victim):
        if victim == "handler":
            self.server.kill()
            self.server = self.serve(self.far)
        else:
            getattr(self, victim).process.kill()
            getattr(self, victim).start()

    def test_http_grpc_and_the_command_line_read_across_hops(self):
        with self.subTest("HTTP"):
            self.check_http()
        with self.subTest("gRPC"):
            self.check_grpc()
        with self.subTest("the command line"):
            self.check_cli()

    def check_http(self):
        response = self.open(self.near, f"call/Jobs@far/{RUN}", SSE, {"steps": 3})
        call = response.headers["waybill-id"]
        events = list(events_of(response))
        self.assertEqual([one.get("id") for one in events], ["1", "2", "3", None])
        self.assertEqual(events[0]["data"]["reply"]["secret"], "hush")
        self.assertEqual(events[-1], {"event": "end", "data": {"end": {"replies": 3}}})
        resumed = self.open(self.middle, f"streams/{call}?after=1", {"Last-Event-ID": "2", **SSE})
        self.assertEqual(list(events_of(resumed)), events[2:])
        masked = self.open(self.near, f"streams/{call}?after=2", {"waybill-as": "Operator"})
        self.assertEqual(json.loads(masked.readline())["reply"]["secret"], "***")

        status, _, headers = self.near.post("call/Jobs@far/jobs.Jobs/Preview", {"steps": 1, "fails": True},
                                            {"waybill-wait": "accepted"})
        self.assertEqual((status, len(headers.get_all("Location"))), (202, 1))
        events = list(events_of(self.open(self.near, headers["Location"].removeprefix("/api/v1/"), SSE)))
        self.assertEqual(events[1]["data"]["error"]["message"], "a bad job")

        for path, status in ((f"{call}?after=x", 400), (f"{call}?after=4", 400), (f"{call}000", 404)):
            self.assertEqual(self.open(self.near, "streams/" + path).status, status, path)
        for method in (RUN, "jobs.Jobs/Preview"):
            self.assertEqual(self.near.post(f"call/Jobs@far/{method}", {}, {"Last-Event-ID": "2"})[0], 400)
        delayed = {"waybill-delay": "1h", "waybill-timeout": "100ms", **SSE}
        events = list(events_of(self.open(self.near, f"call/Jobs@far/{RUN}", delayed, {})))
        self.assertEqual(events[0]["data"]["error"]["code"], "DEADLINE_EXCEEDED")
        peek = self.open(self.near, f"streams/{call}?peek=true")
        self.assertEqual(json.loads(peek.readline())["reply"]["secret"], "***")

    def check_grpc(self):
        channel = self.enterContext(grpc.insecure_channel(self.near.address, [("grpc.enable_http_proxy", 0)]))

        def start(job, *metadata, method="Preview"):
            invoke = channel.unary_stream(f"/jobs.Jobs/{method}", Job.SerializeToString, Step.FromString)
            return invoke(job, metadata=[("waybill-to", "Jobs@far"), *metadata],
                          timeout=fixture.PATIENCE_SECONDS)

        first = start(Job(steps=4), ("waybill-delivery", "persistent"))
        call = dict(first.initial_metadata())["waybill-id"]
        self.assertEqual(next(first).number, 1)
        first.cancel()
        resumed = start(Job(), ("waybill-stream", call), ("waybill-after", "1"))
        self.assertEqual([step.number for step in resumed], [2, 3, 4])
        posted = start(Job(steps=2), ("waybill-wait", "accepted"), method="Run")
        self.assertEqual(list(posted), [])
        posted_id = dict(posted.trailing_metadata())["waybill-id"]
        self.assertEqual(len(list(start(Job(), ("waybill-stream", posted_id), method="Run"))), 2)
        delayed = start(Job(), ("waybill-delay", "1h"), ("waybill-timeout", "100ms"), method="Run")
        self.assertIn("the call goes on", delayed.details())
        for refused in (start(Job(), ("waybill-after", "1")),
                        start(Job(), ("waybill-after", "1"), method="Run"),
                        start(Job(), ("waybill-stream", call), method="Run")):
            self.assertEqual(refused.code(), grpc.StatusCode.INVALID_ARGUMENT, refused.details())

    def check_cli(self):
        lines = self.near.cli("call", "Jobs@far", RUN, '{"steps": 2, "fails": true}', code=1).splitlines()
        self.assertEqual([json.loads(line)["number"] for line in lines if line.startswith("{")], [1, 2])
        self.assertIn("a bad job", "\n".join(lines))
        call = self.post_job(self.near, "Jobs@far", steps=1)
        self.assertEqual(self.near.cli("result", call),
                         f"waybill: the stream has ended; for its replies: waybill stream {call}\n")
        self.assertEqual(self.near.request("GET", f"/api/v1/results/{call}")[1],
                         {"id": call, "stream": f"/api/v1/streams/{call}"})
        call = self.post_job(self.near, "Jobs@far", steps=2000, padding=1000)
        fixture.eventually(lambda: "a reader" in self.near.cli("trace", call))
        self.near.cli("cancel", call, "--node", "far")
        self.assertIn("cancelled", self.near.cli("stream", call, code=1)[-200:])
        call = self.post_job(self.near, "Absent@far", steps=1)
        self.assertIn("--after 0", self.near.cli("stream", call, "--timeout", "100ms", code=3))

    def test_a_watch_follows_the_whole_network_and_tells_of_a_lost_node(self):
        events = events_of(self.open(self.near, "watch/jobs.%23"))
        watcher = self.start_cli(self.middle, "watch", "jobs.*", "--count", 2)
        self.assertIn("watching", watcher.stderr.readline())
        self.far.post("publish/jobs.step?type=jobs.Step", {"number": 7, "secret": "hush"})
        event = next(events)["data"]
        self.assertEqual((event["node"], event["type"]), ("far", "jobs.Step"))
        self.assertEqual((event["payload"]["number"], event["payload"]["secret"]), (7, "***"))
        self.assertRegex(watcher.stdout.readline(), r'^jobs.step \{.*"secret":"\*\*\*"')
        self.near.cli("publish", "jobs.note", "a\nb")
        self.assertEqual(next(events)["data"]["payload_text"], "a\nb")
        self.assertEqual(watcher.wait(fixture.PATIENCE_SECONDS), 0)

        self.far.process.kill()
        self.assertEqual(next(events)["data"]["gap"]["node"], "far")
        self.far.start()
        fixture.eventually(lambda: self.far.request("GET", "/api/v1/status")[1]["watches"] == 1)
        self.far.cli("publish", "jobs.note", "back")
        self.assertEqual(next(one for one in events if "event" not in one)["data"]["payload_text"], "back")


class EndpointTest(Test):
    """A stock gRPC server as the handler."""

    def setUp(self):
        super().setUp()
        address = self.free_address()
        script = Path(__file__).with_name("python_server.py")
        fixture.Process(self, [sys.executable, "-B", script, address]).await_output("ready")
        self.write("api.key", "very-secret-indeed")
        self.broker = fixture.Broker(self, (
            f'{SMALL_STREAMS}[[application]]\nname = "Python"\nendpoint = "grpc://{address}"\n'
            'retry = { first = "10ms" }\n'
            'endpoint_options = { concurrency = 1, headers = { x-api-key = { file = "api.key" } } }\n'))
        self.broker.cli("schema", "add", "Python", PROTO)

    def read(self, call):
        return [json.loads(line) for line in self.broker.cli("stream", call).splitlines()]

    def test_a_later_attempt_resumes_or_starts_anew(self):
        for resumes in (False, True):
            steps = self.read(self.post_job(self.broker, "Python", steps=100, padding=20_000,
                                            interrupt_after=60, resumes=resumes))
            self.assertEqual([step["number"] for step in steps], list(range(1, 101)))
            self.assertEqual([step["attempt"] for step in steps], [1] * 60 + [2] * 40)
            self.assertEqual(steps[-1]["first"], 61 if resumes else 1)

    def test_an_unread_stream_holds_up_no_other_call(self):
        unread = self.post_job(self.broker, "Python", steps=40, padding=20_000)
        self.assertEqual(len(self.read(self.post_job(self.broker, "Python", steps=2))), 2)
        self.assertIn("a reader", self.broker.cli("trace", unread))
        self.assertEqual(len(self.read(unread)), 40)

    def test_a_cancel_ends_a_running_call(self):
        call = self.post_job(self.broker, "Python", steps=1000, padding=20_000)
        fixture.eventually(lambda: "a reader" in self.broker.cli("trace", call))
        self.broker.cli("cancel", call)
        self.assertIn("cancelled", self.broker.cli("stream", call, code=1)[-200:])
        self.assertEqual(len(self.read(self.post_job(self.broker, "Python", steps=2))), 2)

    def test_the_headers_of_a_stream_show_no_secret(self):
        fixture.eventually(lambda: self.broker.status("Python")["instances"] == 1)
        with grpc.insecure_channel(self.broker.address, [("grpc.enable_http_proxy", 0)]) as channel:
            call = channel.unary_stream("/jobs.Jobs/Preview")(b"", metadata=[("x-note", "plain")])
            echoed = [name for name, _ in call.initial_metadata() if name.startswith("x-")]
        self.assertEqual(echoed, ["x-note"])


class AccountsTest(Test):
    def test_lists_decide_who_reads_and_watches(self):
        def account(name, lists):
            self.write(name, name * 16)
            return f'[[account]]\nname = "{name}"\ntoken_file = "{name}"\n{lists}\n'

        def bearer(name):
            return {"Authorization": "Bearer " + name * 16}

        config = (account("Shop", 'call = ["Jobs"]\nsubscribe = ["orders.*"]')
                  + account("Jobs", 'receive = ["Jobs"]') + account("Audit", 'results = ["Shop"]')
                  + account("viewer", 'role = "reader"'))
        broker = fixture.Broker(self, config)
        fixture.Process(self, [fixture.PROGRAMS / "job_server", "--broker", broker.address],
                        {"WAYBILL_TOKEN": "Jobs" * 16}).await_output("serving on node")
        call = self.post_job(broker, "Jobs", "--token", "Shop" * 16, steps=1)
        for name, status in (("Shop", 200), ("Audit", 200), ("Jobs", 403), ("viewer", 403)):
            self.assertEqual(self.open(broker, f"streams/{call}", bearer(name)).status, status, name)
        for name, status in (("Jobs", 403), ("viewer", 200)):
            response = self.open(broker, f"streams/{call}?peek=true", bearer(name))
            self.assertEqual(response.status, status, name)
        self.assertEqual(json.loads(response.readline())["reply"]["secret"], "***")
        for name, pattern, status in (("Shop", "orders.%23", 403), ("Jobs", "orders.paid", 403),
                                      ("viewer", "%23", 200), ("nobody", "orders.paid", 401)):
            self.assertEqual(self.open(broker, f"watch/{pattern}", bearer(name)).status, status, name)

        events = events_of(self.open(broker, "watch/orders.paid", bearer("Shop")))
        broker.reload(config.replace("orders.*", "stock.*"))
        self.assertEqual(next(events)["data"]["error"]["code"], "PERMISSION_DENIED")


if __name__ == "__main__":
    unittest.main()
