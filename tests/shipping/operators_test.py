"""Runs of the shipping sample through the command line, HTTP and plain gRPC.

    operators_test.py BIN_DIR [unittest's arguments]
"""

import base64
import concurrent.futures
import importlib
import json
import sys
import unittest

import grpc

from sample_network import PATIENCE_SECONDS, SampleNetwork, eventually, token

CARD = "4242424242424242"
SHIP = "/api/v1/call/Shipping/shipping.Shipping/Ship"
APPROVE = "/api/v1/call/Shipping/shipping.Shipping/Approve"
CHANGE = "/api/v1/workflows/change/Shipping"
network = SampleNetwork(sys.argv.pop(1))


def setUpModule():
    unittest.addModuleCleanup(network.close)
    network.start()
    network.compile_protos()
    network.await_schemas()
    stocked = network.http("/api/v1/call/Stock/shipping.Stock/Restock", {"item": "lamp", "count": 1000})
    assert stocked[0] == 200, stocked


def order(key, cents=20_000, **fields):
    return {"id": key, "item": "lamp", "countries": ["DE"], "cents": cents, "card": CARD, **fields}


def get(route, key, query="", **options):
    return network.http(f"/api/v1/workflows/{route}/Shipping?key={key}{query}", **options)


def await_run(key, member, value):
    eventually(lambda: get("status", key)[1].get(member) == value)


def start(key, **fields):
    status, body = network.http(SHIP, order(key, **fields), "Shop", headers={"waybill-wait": "accepted"})
    assert status == 202, body
    return body["id"]


def start_waiting(*keys):
    for key in keys:
        start(key)
    for key in keys:
        await_run(key, "status", "waiting for approval")


def workflow(*arguments, **options):
    return network.cli("workflow", arguments[0], "Shipping", *arguments[1:], **options)


class OperatorsTest(unittest.TestCase):
    maxDiff = None

    def assert_error(self, response, status, text):
        self.assertEqual(response[0], status, response)
        self.assertIn(text, response[1]["error"]["message"])

    def assert_prints(self, finished, out):
        self.assertEqual((finished.returncode, finished.stdout), (0, out), finished.stderr)


class HttpTest(OperatorsTest):
    def test_a_start_answers_with_the_result(self):
        status, body = network.http(SHIP, order("quick", cents=5), "Shop")
        self.assertEqual((status, body["reply"]["labels"]), (200, ["DE-quick/1"]))

    def test_a_caller_follows_a_run_that_outlasts_its_request(self):
        status, body = network.http(SHIP, order("slow"), "Shop", headers={"waybill-timeout": "1s"})
        self.assertEqual(status, 202)
        await_run("slow", "status", "waiting for approval")
        status, run = get("result", "slow", "&wait=1s", account="Shop", node="depot")
        self.assertEqual((status, run["state"], run["id"], run["node"]), (202, "running", body["id"], "shop"))
        self.assertIn("Approve", run["waiting_for"])
        with concurrent.futures.ThreadPoolExecutor() as pool:
            waiting = pool.submit(get, "result", "slow", "&wait=1m", account="Shop", node="depot")
            self.assertEqual(network.http(APPROVE, {"order": "slow", "approved": True}, "Shop")[0], 202)
            status, run = waiting.result()
        self.assertEqual((status, run["state"]), (200, "completed"))
        self.assertRegex(run["reply"]["pickup_code"], r"^\d{6}$")
        self.assertEqual(network.http("/api/v1/results/" + body["id"], account="Shop")[1]["reply"],
                         run["reply"])

    def test_waiting_by_key_covers_a_start_that_is_still_queued(self):
        network.http(SHIP, order("later", cents=5, item="unicorn"), "Shop",
                     headers={"waybill-wait": "accepted", "waybill-delay": "300ms"})
        self.assert_error(get("result", "later", "&wait=1m", account="Shop"), 400, "out of stock")
        # That has fetched the error, so it is no unseen failure.
        eventually(lambda: "later" not in network.cli("dead", "list").stdout)

    def test_each_account_sees_only_its_part(self):
        network.http(SHIP, order("private", cents=5), "Shop")
        self.assertRegex(get("status", "private", account="Shop")[1]["reply"]["pickup_code"], r"^\d{6}$")
        for account in ("ops", "watch"):
            self.assertEqual(get("result", "private", account=account)[1]["reply"]["pickup_code"], "***")
        as_caller = {"headers": {"waybill-as": "Shop"}}
        self.assertRegex(get("status", "private", **as_caller)[1]["reply"]["pickup_code"], r"^\d{6}$")
        self.assertEqual(get("show", "private", **as_caller)[1]["reply"]["pickup_code"], "***")
        self.assertNotIn("reply", get("status", "private", account="Rival")[1])
        self.assertEqual(get("status", "private", account="Stranger")[0], 403)
        for route in ("show", "list", "export"):
            self.assertEqual(get(route, "private", account="Shop")[0], 403, route)
            status, body = get(route, "private", account="watch")
            self.assertEqual(status, 200, body)
            self.assertNotIn(CARD, json.dumps(body))
        self.assertEqual(network.http(CHANGE, {"action": "cancel", "all": True}, "watch")[0], 403)
        self.assert_error(network.http("/api/v1/admin", {"show_run": {"application": "Shipping"}}), 400,
                          "/api/v1/workflows/")

    def test_the_journal_is_a_masked_timeline_in_pages(self):
        network.http(SHIP, order("paged", cents=5), "Shop")
        run = get("show", "paged")[1]
        journal = run["journal"]
        self.assertEqual([entry["number"] for entry in journal], list(range(run["entries"])))
        self.assertEqual([entry["at"] for entry in journal], sorted(entry["at"] for entry in journal))
        self.assertEqual(journal[0]["payload"]["card"], "***")
        self.assertEqual(journal[-1]["payload"]["pickup_code"], "***")
        booked = next(entry for entry in journal if entry["summary"].endswith("(Carrier Book)"))
        self.assertEqual(booked["payload"], {"label": "DE-paged/1"})
        self.assertEqual(journal[booked["step"]]["summary"], "call Carrier Book")
        page = get("show", "paged", f"&run={run['run']}&first={booked['number']}&limit=1")[1]
        self.assertEqual(page["journal"], [booked])

    def test_lists_come_in_pages(self):
        start_waiting("list-1", "list-2", "list-3")
        path = "/api/v1/workflows/list/Shipping?prefix=list-&state=open&limit=2&cursor="
        pages = [network.http(path)[1]]
        while pages[-1]["cursor"]:
            pages.append(network.http(path + pages[-1]["cursor"])[1])
        self.assertGreater(len(pages), 1)
        self.assertEqual([run["key"] for page in pages for run in page["runs"]],
                         ["list-1", "list-2", "list-3"])

    def test_a_second_click_changes_nothing(self):
        start_waiting("twice")
        network.stop("Shipping")
        self.addCleanup(network.start_service, "Shipping", "shop")
        for change in ({"action": "signal", "signal": "Approve", "payload": {}}, {"action": "cancel"}):
            answers = [network.http(CHANGE, {**change, "keys": ["twice"]})[1] for _ in range(2)]
            self.assertEqual([(answer["affected"], answer["skipped_count"]) for answer in answers],
                             [(1, 0), (0, 1)])
        self.assertEqual(get("show", "twice")[1]["obstacles"], ["no instance of Shipping is running"])
        self.assertRegex(workflow("list", "--prefix", "twice").stdout, r"Ship +running \(cancelling\) ")

    def test_a_repeated_approval_does_not_approve_the_next_run(self):
        start_waiting("again")
        approval = {"order": "again", "approved": True}
        network.http(APPROVE, approval, "Shop")
        await_run("again", "state", "completed")
        self.assertRegex(workflow("show", "again").stdout, r"stop timer \d+ \(no longer needed\)")
        late = network.http(APPROVE, approval, "Shop")[1]["id"]
        eventually(lambda: "had ended before it could take" in network.cli("trace", late).stdout)
        start_waiting("again")
        self.assertNotIn("signal", [entry["kind"] for entry in get("show", "again")[1]["journal"]])

    def test_a_call_without_a_key_is_refused_at_once(self):
        self.assert_error(network.http(SHIP, order(""), "Shop", headers={"waybill-wait": "accepted"}), 400,
                          'the field "id" of shipping.Order')
        self.assert_error(network.http(APPROVE, {"approved": True}, "Shop"), 400, 'the field "order"')

    def test_a_refused_start_did_not_run(self):
        start_waiting("taken")
        for node in ("shop", "depot"):
            error = network.http(SHIP, order("taken", cents=1), "Shop", node=node)[1]["error"]
            self.assertEqual((error["code"], error["progress"]), ("ALREADY_EXISTS", "did_not_run"), node)

    def test_bad_requests_say_why_and_change_nothing(self):
        start_waiting("safe")
        for body, why in [
            ({"action": "cancel"}, "choose the runs"),
            ({"action": "cancel", "keys": []}, "empty"),
            ({"action": "cancel", "prefix": ""}, "empty"),
            ({"action": "cancel", "all": False}, "choose the runs"),
            ({"action": "cancel", "keys": ["safe"], "all": True}, "choose the runs"),
            ({"action": "cancel", "state": "failed"}, "only running and held"),
            ({"action": "cancle", "keys": ["safe"]}, "action must be"),
            ({"action": "cancel", "key": "safe"}, 'did you mean "keys"'),
            ({"action": "signal", "keys": ["safe"], "signal": "Approve", "payload": {"aproved": 1}},
             "aproved"),
        ]:
            with self.subTest(body):
                self.assert_error(network.http(CHANGE, body), 400, why)
        self.assert_error(network.http(CHANGE, {"action": "signal", "keys": ["safe"], "signal": "Ship"}), 404,
                          "there are: Approve")
        self.assert_error(network.http("/api/v1/workflows/status/Shipping"), 400, "?key=")
        self.assert_error(get("show", "safe", "&limit=0"), 400, "limit")
        self.assert_error(get("list", "safe", "&state=stuck"), 400, '"stuck"')
        self.assertEqual(get("status", "nobody")[0], 404)
        run = get("status", "safe")[1]
        self.assertEqual((run["status"], run["cancel_requested"]), ("waiting for approval", False))


class CommandLineTest(OperatorsTest):
    def test_signals_and_cancels_many(self):
        start_waiting("many-a1", "many-a2", "many-b1", "many-b2")
        self.assert_prints(workflow("signal", "Approve", '{"approved": true}', "--prefix", "many-a"),
                           "signalled 2 runs\n")
        cancelled = workflow("cancel", "many-b1", "many-b2", "many-c", "--reason", "sold out")
        self.assert_prints(cancelled, "cancelling 2 runs\n")
        self.assertIn('skipped "many-c"', cancelled.stderr)
        for key in ("many-a1", "many-a2"):
            self.assertEqual(get("result", key)[0], 200)
        for key in ("many-b1", "many-b2"):
            self.assert_error(get("result", key), 409, "sold out")
        listed = workflow("list", "--prefix", "many-", "--state", "cancelled", "--json").stdout.splitlines()
        self.assertEqual([json.loads(line)["key"] for line in listed], ["many-b1", "many-b2"])
        self.assertEqual(workflow("cancel").returncode, 2)

    def test_a_signal_without_a_key_is_refused_at_once(self):
        finished = network.cli("call", "Shipping", "shipping.Shipping/Approve", "{}")
        self.assertEqual((finished.returncode, finished.stdout), (1, ""))
        self.assertIn('the field "order"', finished.stderr)

    def test_shows_why_a_call_is_stuck(self):
        network.stop("Carrier")
        self.addCleanup(network.start_service, "Carrier", "depot")
        start("stuck", cents=5)
        eventually(lambda: "Carrier@depot because no instance" in workflow("show", "stuck").stdout)
        shown = workflow("show", "stuck", account="watch").stdout
        self.assertRegex(shown, r'start Ship +\{"id":"stuck".*"card":"\*\*\*"')
        self.assertRegex(shown, r"status: +booking")

    def test_a_held_run_is_counted_and_can_be_resumed_or_terminated(self):
        start_waiting("held-1", "held-2")
        network.deploy("careless")
        self.addCleanup(network.deploy, "1")
        workflow("signal", "Approve", '{"approved": true}', "--prefix", "held-")
        for key in ("held-1", "held-2"):
            await_run(key, "state", "held")
        self.assertRegex(workflow("show", "held-1").stdout, "The run is held: .*check card")
        self.assertIn('waybill_workflow_runs_held{application="Shipping"} 2\n', network.http("/metrics")[1])
        self.assertRegex(network.cli("status").stdout, r"OPEN-RUNS +HELD.*\nShipping +\d+ +2 ")
        self.assert_prints(workflow("resume", "--all"), "resumed 2 runs\n")
        await_run("held-2", "state", "held")
        self.assert_prints(workflow("terminate", "held-2"), "terminated 1 run\n")
        self.assertEqual(get("result", "held-2")[0], 409)
        network.deploy("2")
        self.assertEqual(get("result", "held-1", "&wait=1m")[0], 200)

    def test_a_waiting_run_can_be_traced_and_is_no_stalled_queue(self):
        message = start("traced")
        await_run("traced", "status", "waiting for approval")
        self.assertIn("is running as a workflow", network.cli("trace", message).stdout)
        age = 'waybill_queue_oldest_age_seconds{application="Shipping"} 0\n'
        eventually(lambda: age in network.http("/metrics")[1])

    def test_an_export_has_sensitive_fields_only_on_request(self):
        network.http(SHIP, order("export-1", cents=5), "Shop")
        start_waiting("export-2")

        def payloads(*flags):
            finished = workflow("export", "--prefix", "export-", *flags)
            self.assertEqual((finished.returncode, finished.stderr), (0, ""))
            runs = [json.loads(line) for line in finished.stdout.splitlines()]
            self.assertEqual([run["run"]["state"] for run in runs], ["RUNNING", "COMPLETED"])
            return b"".join(base64.b64decode(entry.get("payload", ""))
                            for run in runs for entry in run["entries"])

        code = get("status", "export-1", account="Shop")[1]["reply"]["pickup_code"]
        masked, whole = payloads(), payloads("--with-sensitive")
        self.assertIn(b"DE-export-1/1", masked)
        for secret in (CARD, code):
            self.assertNotIn(secret.encode(), masked)
            self.assertIn(secret.encode(), whole)
        self.assertEqual(get("export", "export-1")[1], json.loads(workflow("export", "export-1").stdout))

    def test_a_key_cannot_control_the_terminal(self):
        network.http(SHIP, order("odd\x1b[2J", cents=5), "Shop")
        for shown in (workflow("list", "--prefix", "odd").stdout, workflow("show", "odd\x1b[2J").stdout):
            self.assertIn(r"odd\x1b[2J", shown)
            self.assertNotIn("\x1b", shown)


class GrpcTest(OperatorsTest):
    """It asks the depot's broker, while the runs are at the shop."""

    def setUp(self):
        channel = grpc.insecure_channel(network.brokers["depot"], [("grpc.enable_http_proxy", 0)])
        self.addCleanup(channel.close)
        self.channel = channel
        self.sample = importlib.import_module("shipping_pb2")
        self.shipping = importlib.import_module("shipping_pb2_grpc").ShippingStub(channel)
        self.runs = importlib.import_module("waybill.workflow_service_pb2")
        self.workflows = importlib.import_module("waybill.workflow_service_pb2_grpc").WorkflowsStub(channel)

    def options(self, account="Shop", **metadata):
        named = [("waybill-" + name, value) for name, value in metadata.items()]
        return {"metadata": [("authorization", f"Bearer {token(account)}"), ("waybill-to", "Shipping"),
                             *named],
                "timeout": PATIENCE_SECONDS}

    def query(self, key):
        return self.runs.WorkflowRunQuery(address="Shipping", key=key)

    def receipt_in(self, run):
        receipt = self.sample.Receipt()
        self.assertTrue(run.reply.Unpack(receipt))
        return receipt

    def test_a_plain_call_starts_a_run_and_gets_its_result(self):
        receipt = self.shipping.Ship(self.sample.Order(**order("grpc-quick", cents=5)), **self.options())
        self.assertEqual(receipt.labels, ["DE-grpc-quick/1"])

    def test_starts_signals_and_awaits_a_long_run(self):
        state = self.runs.WorkflowRunStatus
        self.shipping.Ship(self.sample.Order(**order("grpc-slow")), **self.options(wait="accepted"))
        waiting = self.workflows.AwaitRun.future(self.query("grpc-slow"), **self.options())
        await_run("grpc-slow", "status", "waiting for approval")
        for run in (self.workflows.GetRun(self.query("grpc-slow"), **self.options()),
                    self.workflows.AwaitRun(self.query("grpc-slow"), **self.options(timeout="1s"))):
            self.assertEqual((run.state, run.status), (state.RUNNING, "waiting for approval"))
        self.shipping.Approve(self.sample.Approval(order="grpc-slow", approved=True), **self.options())
        run = waiting.result()
        self.assertEqual((run.state, run.reply_is_masked), (state.COMPLETED, False))
        self.assertRegex(self.receipt_in(run).pickup_code, r"^\d{6}$")
        masked = self.workflows.GetRun(self.query("grpc-slow"), **self.options("watch"))
        self.assertTrue(masked.reply_is_masked)
        self.assertEqual((self.receipt_in(masked).labels, self.receipt_in(masked).pickup_code),
                         (["DE-grpc-slow/1"], ""))

    def test_a_signal_without_a_key_is_refused_at_once(self):
        with self.assertRaises(grpc.RpcError) as raised:
            self.shipping.Approve(self.sample.Approval(approved=True), **self.options())
        self.assertEqual(raised.exception.code(), grpc.StatusCode.INVALID_ARGUMENT)
        self.assertIn('the field "order"', raised.exception.details())
        self.assertIn(("waybill-progress", "did-not-run"), raised.exception.trailing_metadata())

    def test_a_failed_run_has_its_error(self):
        start("grpc-failed", cents=5, countries=["AQ"])
        run = self.workflows.AwaitRun(self.query("grpc-failed"), **self.options())
        self.assertEqual((run.state, run.error.code, run.error.message),
                         (self.runs.WorkflowRunStatus.FAILED, grpc.StatusCode.FAILED_PRECONDITION.value[0],
                          "no delivery to AQ"))

    def test_a_broker_stops_while_callers_wait(self):
        start_waiting("patient")
        waiting = self.workflows.AwaitRun.future(self.query("patient"), **self.options())
        # This shares the connection, so its answer shows that the wait has arrived.
        self.workflows.GetRun(self.query("patient"), **self.options())
        self.addCleanup(network.await_schemas)
        self.addCleanup(network.start_broker, "depot")
        self.assertEqual(network.stop("depot"), 0)
        self.assertEqual(waiting.code(), grpc.StatusCode.UNAVAILABLE)

    def test_reflection_describes_the_service(self):
        ask = self.channel.stream_stream("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo")
        symbol = b"waybill.Workflows"
        # The fields list_services and file_containing_symbol.
        listed, described = ask(iter([b"\x3a\x00", bytes([0x22, len(symbol)]) + symbol]), **self.options())
        self.assertIn(symbol, listed)
        self.assertIn(b"AwaitRun", described)

    def test_refusals(self):
        for key, account, code in [("nobody", "Shop", grpc.StatusCode.NOT_FOUND),
                                   ("", "Shop", grpc.StatusCode.INVALID_ARGUMENT),
                                   ("nobody", "Stranger", grpc.StatusCode.PERMISSION_DENIED),
                                   ("nobody", "Unknown", grpc.StatusCode.UNAUTHENTICATED)]:
            with self.subTest(account=account, key=key), self.assertRaises(grpc.RpcError) as raised:
                self.workflows.GetRun(self.query(key), **self.options(account))
            self.assertEqual(raised.exception.code(), code)


if __name__ == "__main__":
    unittest.main()
