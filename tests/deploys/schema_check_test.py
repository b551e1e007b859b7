"""Which changes of a schema are incompatible, and what becomes of an instance that has one."""

import json
import unittest

from fixture import Broker, Test, eventually, proto_of

BILL = {"account": "a", "cents": 4200}
CENTS_CHANGE = "shop.Bill.cents changes from int32 to shop.Money"
ACCOUNT_CENTS = ("int64 cents = 1;", "sint64 cents = 1;")


class OneNodeTest(Test):
    def setUp(self):
        super().setUp()
        self.broker = Broker(self)
        self.broker.serve(1).stop()

    def check(self, proto, code):
        return self.broker.cli("schema", "check", "Billing", proto, code=code)

    def test_a_change_that_affects_nothing_is_only_noted(self):
        self.assertEqual(self.check(proto_of(3), 0), f"note: {CENTS_CHANGE}\ncompatible\n")

    def test_each_kind_of_message_counts(self):
        book = "shop.Billing/Book"
        self.broker.call(book, BILL)
        self.broker.call(book, BILL, "--delivery", "transient")
        self.broker.call(book, BILL, "--delay", "1h")
        self.broker.call(book, {"account": "b", "cents": 1}, "--ttl", "1ms")
        self.broker.call(book, {"account": "without cents"})
        eventually(lambda: self.broker.status("Billing")["dead"] == "1")
        affected = "2 queued messages, 1 delayed message and 1 dead letter at local"
        self.assertIn(f"{CENTS_CHANGE}; this affects {affected}", self.check(proto_of(3), 1))

    def test_a_running_instance_counts(self):
        self.broker.serve(1)
        self.assertIn("this affects 1 running instance", self.check(proto_of(3), 1))

    def test_a_widened_field_is_incompatible_while_the_old_release_runs(self):
        widened = self.changed_proto("int32 cents = 2;", "int64 cents = 2;")
        self.check(widened, 0)
        self.broker.serve(1)
        self.assertIn("that runs, shop.Bill.cents changes from int64 to int32", self.check(widened, 1))

    def test_a_method_that_begins_to_stream_strands_its_backlog(self):
        streaming = self.changed_proto("rpc Book(Bill)", "rpc Book(stream Bill)")
        self.check(streaming, 0)
        self.broker.call("shop.Billing/Book", BILL)
        self.assertIn("Book changes which of its sides stream; this affects 1 queued message",
                      self.check(streaming, 1))

    def test_a_renamed_event_type_counts(self):
        self.broker.serve(2).stop()
        self.broker.post("publish/paid.card?type=shop.Paid", BILL)
        self.assertIn("the event type shop.Paid is removed; this affects 1 queued message",
                      self.check(self.changed_proto("message Paid", "message Settled", release=2), 1))

    def test_a_refusal_ends_with_the_setting(self):
        self.broker.cli("app", "set", "Billing", "--schema-changes", "refuse")
        self.broker.call("shop.Billing/Book", BILL)

        def refusal():
            refused = self.broker.launch(3, "Billing")
            self.assertEqual(refused.wait(), 1)
            return refused.output()
        eventually(lambda: "found by an earlier check" in refusal())
        self.broker.cli("app", "set", "Billing", "--schema-changes", "warn")
        self.broker.serve(3)

    def test_results_and_states_count(self):
        service = self.broker.serve(1)
        self.broker.call("shop.Billing/Charge", BILL)
        service.stop()
        self.assertIn("Account.cents changes from int64 to sint64; this affects 1 kept result and 1 state",
                      self.check(self.changed_proto(*ACCOUNT_CENTS), 1))

    def test_changes_against_a_backlog(self):
        self.broker.call("shop.Billing/Book", BILL)
        for old, new, reason in [
            ("int32 cents = 2;", "int32 cents = 7;", "shop.Bill.cents changes its number from 2 to 7"),
            ("int32 cents = 2;", "string note = 2;", "shop.Bill.cents changes from int32 to string, as note"),
            ("rpc Book(", "rpc Enter(", "the method shop.Billing/Book is removed"),
            ("rpc Book(Bill)", "rpc Book(Money)", "shop.Bill.account changes from string to int64"),
            (" [(waybill.field).key = true]", "", "key of shop.Bill changes from account to none"),
            ("int32 cents = 2;", "int64 cents = 2;", None),
            ("int32 cents = 2;", "int32 amount = 2; string note = 9;", None),
            ("int32 cents = 2;", "reserved 2;", None),
            ("rpc Show(Bill) returns (Account);", "", None),
            ("Bill)", "Paid)", None),
        ]:
            with self.subTest(new):
                output = self.check(self.changed_proto(old, new), 1 if reason else 0)
                self.assertIn(reason or "compatible", output)

    def test_a_backlog_of_many_pages_is_counted_exactly(self):
        for number in range(1100):
            self.broker.post("call/Billing/shop.Billing/Book", {"account": f"a{number}", "cents": 1},
                             {"waybill-delay": f"{3600 + number}s"})
        self.assertIn("1100 delayed messages", self.check(proto_of(3), 1))

    def test_by_default_an_incompatible_instance_is_named_and_runs(self):
        self.broker.call("shop.Billing/Book", BILL)
        self.broker.call("shop.Billing/Book", BILL, "--delay", "1h")
        self.broker.serve(3)
        self.assertIn(f"an incompatible schema is in use: {CENTS_CHANGE}", self.broker.process.output())
        self.broker.process.stop()
        self.broker.start()
        self.assertIn("WARNING: Billing: an incompatible schema is in use", self.broker.cli("status"))
        # The delayed message still has the first schema.
        self.assertIn("1 delayed message", self.check(proto_of(3), 1))

    def test_a_refused_instance_gets_nothing_and_may_start_once_the_backlog_is_gone(self):
        self.broker.cli("app", "set", "Billing", "--schema-changes", "refuse")
        self.broker.call("shop.Billing/Book", BILL)
        refused = self.broker.launch(3, "Billing")
        self.assertEqual(refused.wait(), 1)
        self.assertIn(f"{CENTS_CHANGE}; this affects 1 queued message", refused.output())
        self.assertIn("an incompatible schema was refused", self.broker.warnings("Billing"))

        old = self.broker.serve(1)
        eventually(lambda: self.broker.account("a") == (4200, 1))
        old.stop()
        self.broker.serve(3)
        self.assertEqual(self.broker.warnings("Billing"), "")

    def test_a_rollback_that_strands_calls_is_refused(self):
        self.broker.cli("app", "set", "Billing", "--schema-changes", "refuse")
        self.broker.serve(2).stop()
        self.broker.call("shop.Billing/Tip", BILL, release=2)
        old = self.broker.launch(1, "Billing")
        self.assertEqual(old.wait(), 1)
        self.assertIn("the method shop.Billing/Tip is removed", old.output())

    def test_over_http(self):
        self.broker.call("shop.Billing/Book", BILL)

        def post(action, text):
            return self.broker.post(f"schema/{action}/Billing", {"files": {"billing.proto": text}})[:2]
        self.assertTrue(post("check", proto_of(2).read_text())[1]["compatible"])
        self.assertIn(CENTS_CHANGE, post("check", proto_of(3).read_text())[1]["reasons"][0])
        self.assertIn("billing.proto:1:", post("add", "service {")[1]["error"]["message"])
        self.assertEqual(post("add", 'syntax = "proto3"; import "local.toml";')[0], 400)
        self.assertEqual(self.broker.post("schema/add/Billing", {"files": []})[0], 400)
        self.assertIn(CENTS_CHANGE, post("add", proto_of(3).read_text())[1]["warnings"][0])

    def test_bad_input(self):
        output = self.broker.cli("schema", "check", "Biling", proto_of(1), code=1)
        self.assertIn('did you mean "Billing"', output)
        self.assertIn("bad.proto:1:", self.check(self.write("bad.proto", "message {"), 1))
        too_many = {"services": [{"name": f"t.S{number}"} for number in range(1001)]}
        for request in ({"cursor": "AAAA"}, {"schema": {"files": "/w=="}}, {"schema": too_many}):
            request["address"] = "Billing"
            self.assertEqual(self.broker.post("admin", {"check_schema": request})[0], 400)


class AccountsTest(Test):
    def test_a_reader_may_check_and_only_an_admin_may_add(self):
        config = '[[application]]\nname = "Billing"\n'
        for role in ("admin", "reader", "application"):
            self.write(f"{role}.token", role * 8)
            config += f'[[account]]\nname = "{role}"\nrole = "{role}"\ntoken_file = "{role}.token"\n'
        broker = Broker(self, config)
        files = {"files": {"billing.proto": proto_of(1).read_text()}}

        def statuses(role):
            headers = {"Authorization": f"Bearer {role * 8}"}
            return [broker.post(f"schema/{action}/Billing", files, headers)[0] for action in ("check", "add")]
        self.assertEqual(statuses("application"), [403, 403])
        self.assertEqual(statuses("reader"), [200, 403])
        self.assertEqual(statuses("admin"), [200, 200])
        broker.cli("schema", "add", "Billing", proto_of(1), "--token", "reader" * 8, code=1)


class TwoNodesTest(Test):
    def test_what_another_node_holds_counts(self):
        edge, hub = self.linked_brokers()
        service = hub.serve(1)
        edge.call("shop.Billing/Charge", BILL, to="Billing@hub")
        service.stop()
        self.assertIn("this affects 1 kept result at edge, and 1 state at hub",
                      hub.cli("schema", "check", "Billing", self.changed_proto(*ACCOUNT_CENTS), code=1))

        edge.cli("queue", "pause", "Billing@hub/keyed")
        edge.call("shop.Billing/Book", BILL, to="Billing@hub")
        output = hub.cli("schema", "check", "Billing", proto_of(3), "--json", code=1)
        report = json.loads(output.splitlines()[0])
        self.assertEqual(report["reasons"], [f"{CENTS_CHANGE}; this affects 1 queued message at edge"])

        edge.process.stop()
        self.assertIn("not checked: node edge", hub.cli("schema", "check", "Billing", proto_of(3), code=3))
        hub.cli("schema", "check", "Billing", proto_of(3), "--allow-unreachable")


if __name__ == "__main__":
    unittest.main()
