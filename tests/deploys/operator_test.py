"""What an operator is told about a change of settings, and about a mistake."""

import os
import signal
import subprocess
import unittest

from fixture import PROGRAMS, Broker, Test, eventually


class SettingsTest(Test):
    def setUp(self):
        super().setUp()
        self.broker = Broker(self)
        self.hook = f"http://{self.free_address()}/hook"
        self.broker.cli("app", "add", "Web", "--endpoint", self.hook, "--subscribe", "a.*",
                        "--retry-max", "1m")

    def settings(self):
        return self.broker.status("Web")["settings"]

    def test_add_says_what_it_removed(self):
        output = self.broker.cli("app", "add", "Web", "--attempts", "5")
        for removed in (f"endpoint {self.hook}", "subscribe a.*", "retry.max 1m"):
            self.assertIn(f"removed {removed}", output)
        self.assertEqual(self.broker.cli("app", "add", "Web", "--attempts", "6"), "added Web\n")

    def test_set_changes_only_what_it_names(self):
        expected = self.settings()
        expected["retry"]["attempts"] = "5"
        self.assertEqual(self.broker.cli("app", "set", "Web", "--attempts", "5"), "changed Web\n")
        self.assertEqual(self.settings(), expected)

        expected["retry"]["max_ms"] = "0"
        expected["subscribe"] = ["b.*"]
        self.assertIn("removed subscribe a.*",
                      self.broker.cli("app", "set", "Web", "--unset", "retry-max", "--subscribe", "b.*"))
        self.assertEqual(self.settings(), expected)

    def test_a_bad_update_changes_nothing(self):
        before = self.settings()
        self.assertIn('did you mean "Web"', self.broker.cli("app", "set", "Wbe", "--attempts", "5", code=1))
        self.broker.cli("app", "set", "Web", code=2)
        self.broker.cli("app", "set", "Web", "--unset", "nothing", code=2)
        self.broker.cli("app", "set", "Web", "--unset", "attempts", "--attempts", "2", code=2)
        for fields in ([], [""], ["retry."], ["nothing"], ["endpoints.x"], ["subscribe"]):
            update = {"settings": {"name": "Web", "subscribe": ["a b"]}, "fields": fields}
            self.assertEqual(self.broker.post("admin", {"update_application": update})[0], 400, fields)
        self.assertEqual(self.settings(), before)


class MistakeTest(Test):
    def test_a_mistyped_destination_is_accepted_with_a_warning(self):
        broker = Broker(self)
        broker.cli("app", "add", "Tracking")
        hint = 'did you mean "Tracking"?'
        self.assertIn(hint, broker.cli("send", "Trackng", "x"))
        status, _, headers = broker.post("send/Trackng", "x")
        self.assertEqual(status, 202)
        self.assertIn(hint, headers["waybill-warning"])
        self.assertIn(hint, broker.warnings("Trackng"))
        broker.process.await_output(hint)
        for name in ("Tracking", "Tracking2", "Invoices"):
            self.assertNotIn("warning", broker.cli("send", name, "x"))

        broker.cli("receive", "Trackng", "--count", "1")
        self.assertNotIn("warning", broker.cli("send", "Trackng", "x") + broker.warnings("Trackng"))

    def test_so_is_one_at_the_wrong_node(self):
        edge, hub = self.linked_brokers()
        hub.cli("app", "add", "Tracking")
        eventually(lambda: 'did you mean "Tracking@hub"?' in edge.cli("send", "Tracking", "x"))
        self.assertIn("Tracking@hub", edge.warnings("Tracking"))
        self.assertIn('did you mean "Tracking"?', edge.cli("send", "Trackng@hub", "x"))
        self.assertNotIn("warning", edge.cli("send", "Tracking@hub", "x"))

    def test_a_direct_call_is_not_pointed_to_trace(self):
        broker = Broker(self)
        service = broker.serve(1)
        service.popen.send_signal(signal.SIGSTOP)
        output = broker.cli("call", "Billing", "shop.Billing/Show", "{}", "--timeout", "200ms", code=3)
        self.assertIn("a direct call leaves no record", output)
        self.assertNotIn("waybill trace", output)

    def test_gen_names_the_cause_once(self):
        def gen(text):
            command = [PROGRAMS / "waybill", "gen", self.write("a.proto", text), "--out", self.folder / "out"]
            return subprocess.run(command, capture_output=True, text=True).stderr
        if os.environ["PROTOBUF"].startswith("3."):
            self.assertIn("uses editions", gen('// A comment.\nedition = "2023";'))
        else:
            self.assertEqual(gen('// A comment.\nedition = "2023"; message M {}'), "")
        streaming = 'syntax = "proto3"; message M {} service S { rpc post(stream M) returns (M); }'
        self.assertEqual(gen(streaming).count("warning:"), 1)


if __name__ == "__main__":
    unittest.main()
