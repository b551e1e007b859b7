"""Webhooks with format = "json"."""

import base64
import hmac
import json
import unittest

from fixture import Broker, eventually
from scripted import BOOK, QUEUED, WALLET, EndpointTest, Webhook, wallets


class JsonTest(EndpointTest):
    def test_calls_and_events_are_json_and_so_is_the_reply(self):
        hook = Webhook(self, lambda body: {"cents": 12})
        self.write("secret", "whsec_" + base64.b64encode(b"the key").decode())
        self.start(wallets(hook.url, 'format = "json", secret_file = "secret"', 'subscribe = ["news"]'))
        self.assertEqual([self.book(5), self.book(0, QUEUED, "é\"")], [{"cents": 12}] * 2)
        self.post("publish/news?type=sample.Booked", {"owner": "bob", "balance": 3})
        eventually(lambda: len(hook.requests) == 3)
        self.assertEqual(hook.bodies(), [{"owner": "ann", "cents": 5}, {"owner": "é\"", "cents": 0},
                                         {"owner": "bob", "cents": 0, "balance": 3}])
        for headers, body in hook.requests:
            self.assertEqual(headers.get_all("content-type"), ["application/json"])
            signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
            signature = base64.b64encode(hmac.digest(b"the key", signed, "sha256")).decode()
            self.assertEqual(headers["webhook-signature"], "v1," + signature)

        self.assertIn('{"cents": 12}', self.broker.cli("send", "Wallets", "raw text", "--request"))
        self.assertEqual(hook.requests[-1][1], b"raw text")
        hook.answer = lambda body: b""
        self.assertEqual(self.book(1), {"cents": 0})

    def test_a_malformed_reply_fails_the_attempt_and_names_the_field(self):
        answers = [b"OK", {"cents": "many"}, {"cents": 7}, {"cent": 1}]
        hook = Webhook(self, lambda body: answers.pop(0))
        self.start(wallets(hook.url, 'format = "json"'))
        self.assertEqual(self.book(1, QUEUED), {"cents": 7})
        self.assertRegex(self.book(1), 'malformed: not a valid sample.Balance: .*"cent"')

    def test_messages_wait_for_a_schema_and_only_those_that_do_not_fit_it_fail(self):
        hook = Webhook(self, lambda body: b"")
        self.broker = Broker(self)
        self.broker.cli("app", "add", "Wallets", "--endpoint", hook.url, "--endpoint-format", "json",
                        "--attempts", "1")
        self.await_instances(1)
        sent = self.broker.cli("call", "Wallets", BOOK, '{"cents": 4}', "--proto", WALLET,
                               "--no-wait").strip()
        eventually(lambda: "waybill schema add Wallets" in self.broker.cli("trace", sent))
        self.broker.cli("schema", "add", "Wallets", WALLET)
        self.assertEqual(eventually(hook.bodies), [{"owner": "", "cents": 4}])

        other = self.write("other.proto", """syntax = "proto3"; package sample;
            message Bad { bytes owner = 1; }
            service Wallets { rpc Book(Bad) returns (Bad); rpc Close(Bad) returns (Bad); }""")
        for method, error in (("Book", "not a sample.Booking"), ("Close", "lacks the method")):
            said = self.broker.cli("call", "Wallets", f"sample.Wallets/{method}", '{"owner": "/w=="}',
                                   "--proto", other, code=1)
            self.assertIn(error, said)
        self.assertEqual(len(hook.requests), 1)

    def test_a_fault_event_needs_no_schema(self):
        hook, alarms = Webhook(self, lambda body: (400, b"no")), Webhook(self, lambda body: b"thanks")
        self.start(wallets(hook.url, "", f"""faults = "Alarms"
            [[application]]
            name = "Alarms"
            endpoint = "{alarms.url}"
            endpoint_options = {{ format = "json" }}"""))
        sent = json.loads(self.broker.cli("send", "Wallets", "x", "--json"))["id"]
        self.assertEqual(eventually(alarms.bodies)[0]["id"], sent)


if __name__ == "__main__":
    unittest.main()
