"""Atomic endpoints, over HTTP and gRPC."""

import json
import threading
import unittest

from fixture import Broker, eventually
from scripted import ACCEPTED, BOOK, QUEUED, EndpointTest, GrpcServer, Webhook, wallets
from wallet_pb2 import Balance, Booking
from waybill.endpoint_pb2 import Answer, Event, Options, Request, Send, State

EVENT = {"topic": "wallets.booked", "type": "sample.Booked", "payload": {"owner": "ann", "balance": 1}}
GOOD = {"reply": {"cents": 1}, "state": {"n": 1}, "events": [EVENT], "sends": [{"to": "Audit"}]}
TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


def count(body):
    number = (json.loads(body)["state"] or {"n": 0})["n"] + 1
    return {"reply": {"cents": number}, "state": {"n": number},
            "events": [{"topic": "wallets.counted", "payload": number}]}


def with_send(**fields):
    return {**GOOD, "sends": [{"to": "Audit"}, {"to": "Audit", **fields}]}


class WebhookTest(EndpointTest):
    def serve(self, answer, more=""):
        self.hook = Webhook(self, answer)
        self.start(wallets(self.hook.url, "atomic = true", more))

    def test_state_stays_until_an_answer_replaces_or_removes_it(self):
        answers = [{"state": {"big": 2 ** 70, "text": "é\n"}}, b"",
                   {"state": {"cents": 3}, "state_type": "sample.Balance"},
                   {"state": {"cents": 4}}, {"state": None}, {}]
        self.serve(lambda body: answers.pop(0))
        self.assertEqual(self.book(1), {"cents": 0})
        self.assertEqual(self.states(), {"ann": {"big": 2 ** 70, "text": "é\n"}})
        for _ in range(5):
            self.book(1, QUEUED)
        first, *rest = self.hook.bodies()
        self.assertEqual(first, {
            "id": first["id"], "source": "http@local", "attempt": 1, "method": BOOK, "topic": "", "type": "",
            "key": "ann", "payload": {"owner": "ann", "cents": 1}, "state": None})
        self.assertEqual([(one.get("state_type"), one["state"]) for one in rest],
                         [("application/json", {"big": 2 ** 70, "text": "é\n"})] * 2
                         + [("sample.Balance", {"cents": 3}), ("sample.Balance", {"cents": 4}), (None, None)])

    def test_sends_and_events_commit_with_their_options(self):
        self.serve(lambda body: {"events": [EVENT], "sends": [
            {"to": "Audit", "method": BOOK, "payload": {"owner": "bob"}},
            {"to": "Audit", "payload": [1],
             "options": {"key": "k", "priority": "low", "headers": {"a": "b"}}},
            {"to": "Audit", "payload_base64": "/w=="},
            {"to": "Audit", "options": {"delivery": "transient"}},
            {"to_self": True, "payload_text": "wake up", "options": {"delay": "1h"}}]})
        status, answer = self.post(f"call/Wallets/{BOOK}", {"owner": "ann"},
                                   {**QUEUED, "traceparent": TRACEPARENT})
        self.assertEqual(status, 200, answer)
        sent = {one.get("key"): one for one in self.queued()}
        self.assertEqual(sent["bob"]["payload"], {"owner": "bob", "cents": 0})
        self.assertEqual(sent["ann"]["topic"], "wallets.booked")
        self.assertEqual(sent["k"]["payload_text"], "[1]")
        self.assertEqual({header["name"]: header["value"] for header in sent["k"]["headers"]},
                         {"a": "b", "content-type": "application/json", "traceparent": TRACEPARENT})
        self.assertEqual(sent[None]["payload_base64"], "/w==")
        # A peek leaves out the transient one.
        self.assertEqual((len(self.queued()), self.status("Audit")["messages"]), (4, "5"))
        self.assertEqual({(one["source"], one["parent"], one["correlation_id"]) for one in sent.values()},
                         {("Wallets", answer["id"], answer["id"])})
        self.assertEqual(len({one["id"] for one in sent.values()}), 4)
        self.assertRegex(self.broker.cli("find", "Wallets", "--key", "ann"), "delayed")

    def test_raw_messages_events_and_continuations_arrive(self):
        asks = {"sends": [{"to": "Refuser", "continuation": BOOK}]}
        refuser = Webhook(self, lambda body: (404, b"gone"))

        def answer(body):
            request = json.loads(body)
            if request.get("payload_text") == "ask":
                return asks
            return {} if request["method"] else {"reply_text": "fine"}
        self.serve(answer,
                   f'subscribe = ["news"]\n[[application]]\nname = "Refuser"\nendpoint = "{refuser.url}"')
        _, result = self.post("send/Wallets", {"a": 1}, {"waybill-wait": "result"})
        self.assertEqual(result["reply_text"], "fine")
        self.post("publish/news?type=sample.Booked", {"owner": "bob"})
        eventually(lambda: len(self.hook.requests) == 2)
        self.broker.cli("send", "Wallets", "ask", "--key", "k")
        eventually(lambda: len(self.hook.requests) == 4)
        raw, event, text, continuation = self.hook.bodies()
        self.assertEqual((raw["payload"], text["payload_text"]), ({"a": 1}, "ask"))
        self.assertEqual([event[name] for name in ("method", "topic", "type", "key")],
                         ["", "news", "sample.Booked", "bob"])
        self.assertEqual((continuation["key"], continuation["request_error"]["code"]), ("k", "NOT_FOUND"))

    def test_a_malformed_answer_names_the_field_and_commits_nothing(self):
        self.serve(None)
        for answer, error in (
                (b"OK", "bad JSON"), (b'{"state": 1, "state": 2}', '"state"'), ([], "must be a JSON object"),
                ({**GOOD, "event": []}, 'no field "event"; did you mean "events"'),
                ({**GOOD, "reply": {"cents": "x"}}, "reply: not a valid sample.Balance: cents"),
                ({**GOOD, "reply_base64": ""}, "reply_base64: it is also given"),
                ({**GOOD, "state_type": "sample.Balance"}, 'state: not a valid sample.Balance: .*"n"'),
                ({**GOOD, "state_type": "sample.Nothing"}, "state_type: no schema has"),
                ({"state_type": "sample.Balance"}, "state_type: .*goes with `state`"),
                ({**GOOD, "state": "x" * 2 ** 20}, "state: .*over the limit"),
                ({**GOOD, "sends": {}}, "sends: it must be an array"),
                ({**GOOD, "events": [7]}, r"events\[0\]: "),
                ({**GOOD, "sends": [{"to": "Audit"}] * 10_001}, "sends and events: .*over the limit"),
                ({**GOOD, "events": [EVENT, {"topic": "a b"}]}, r"events\[1\].topic: "),
                ({**GOOD, "events": [{**EVENT, "type": "a.B"}]}, r"events\[0\].type: no schema has"),
                (with_send(to=""), r"sends\[1\]: it needs either"), (with_send(to="a b"), r"sends\[1\].to: "),
                (with_send(to=7), r"sends\[1\]: to must be a string"),
                (with_send(delay="1s"), r'sends\[1\]: .*"delay"'),
                (with_send(method="a.B/C"), r"sends\[1\].method: no schema has"),
                (with_send(method=BOOK, payload={"cents": []}), r"sends\[1\].payload: .*cents"),
                (with_send(method=BOOK, payload_base64="/w=="), r"sends\[1\].payload: not an encoded"),
                (with_send(payload_base64="!"), r"sends\[1\].payload_base64: "),
                (with_send(continuation="x"), r"sends\[1\].continuation: "),
                (with_send(options={"delay": "soon"}), r"sends\[1\].options.delay: "),
                (with_send(options={"delivery": "direct"}), r"sends\[1\].options.delivery: "),
                (with_send(options={"key": "k" * 2000}), r"sends\[1\]: .*key")):
            with self.subTest(error):
                self.hook.answer = lambda body: answer
                self.assertRegex(self.book(1), "the endpoint's answer is malformed: .*" + error)
        self.hook.answer = lambda body: GOOD
        self.assertIn("state: it belongs to a key", self.book(1, owner=""))
        self.hook.answer = lambda body: (400, json.dumps(GOOD).encode())
        self.assertIn("HTTP 400", self.book(1))
        self.assertEqual((self.states(), self.queued()), ({}, []))

    def test_only_the_attempt_that_succeeds_commits(self):
        answers = [with_send(to=""), (500, json.dumps(GOOD).encode())]
        self.serve(lambda body: answers.pop(0) if answers else count(body))
        self.broker.cli("send", "Wallets", "x", "--key", "k")
        self.assertEqual(eventually(self.states), {"k": {"n": 1}})
        self.assertEqual([one["attempt"] for one in self.hook.bodies()], [1, 2, 3])
        self.assertEqual([one["payload_text"] for one in self.queued()], ["1"])

    def test_each_call_counts_once_though_the_broker_is_killed_before_an_answer(self):
        killed = threading.Event()

        def answer(body):
            if len(self.hook.requests) == 5:
                killed.wait()
            return count(body)
        self.addCleanup(killed.set)
        self.serve(answer)
        for _ in range(10):
            self.book(1, ACCEPTED)
        eventually(lambda: len(self.hook.requests) == 5)
        self.broker.process.kill()
        killed.set()
        self.broker.start()
        self.assertEqual(self.book(1, QUEUED), {"cents": 11})
        self.assertEqual([one["payload_text"] for one in self.queued()], [str(n) for n in range(1, 12)])

    def test_calls_and_events_cross_a_link(self):
        edge, self.broker = self.linked_brokers()
        hook = Webhook(self, count)
        edge.cli("app", "add", "Log", "--subscribe", "wallets.*")
        self.broker.cli("app", "add", "Wallets", "--endpoint", hook.url, "--endpoint-atomic")
        eventually(lambda: self.post("publish/wallets.probe", 0)[1]["subscribers"] == 1)
        for number in (1, 2):
            said = edge.cli("send", "Wallets@hub", "x", "--key", "k", "--request")
            self.assertIn(f'{{"cents":{number}}}', said)
        self.assertEqual(edge.cli("receive", "Log", "--count", "3").split(), ["0", "1", "2"])


class GrpcTest(EndpointTest):
    def serve(self, answer):
        self.answer = answer

        def handle(request, context):
            given = self.answer(Request.FromString(request))
            return given if isinstance(given, bytes) else given.SerializeToString()
        self.server = GrpcServer(self, handle)
        self.start(wallets(self.server.url, "atomic = true"))

    def test_state_sends_and_events_commit(self):
        def answer(request):
            balance = Balance(cents=Balance.FromString(request.state.value).cents + 1).SerializeToString()
            booking = Booking(owner="bob").SerializeToString()
            return Answer(reply=balance, state=State(type="sample.Balance", value=balance),
                          sends=[Send(to="Audit", method=BOOK, payload=booking)],
                          events=[Event(topic="wallets.raw", payload=b"x", options=Options(key="k"))])
        self.serve(answer)
        self.assertEqual([self.book(5), self.book(5, QUEUED)], [{"cents": 1}, {"cents": 2}])
        self.assertEqual(self.states(), {"ann": {"cents": 2}})
        self.assertEqual(sorted(one["key"] for one in self.queued()), ["bob", "bob", "k", "k"])
        metadata, encoded = self.server.requests[0]
        request = Request.FromString(encoded)
        self.assertEqual((request.method, request.key, request.HasField("state")), (BOOK, b"ann", False))
        self.assertEqual((Booking.FromString(request.payload).cents, metadata["waybill-method"]), (5, BOOK))

        self.answer = lambda request: Answer(reply=request.payload.upper(), state=State())
        self.assertIn("RAW", self.broker.cli("send", "Wallets", "raw", "--key", "ann", "--request"))
        self.assertEqual(self.states(), {})

    def test_a_malformed_answer_names_the_field_and_commits_nothing(self):
        good = Answer(state=State(type="application/json", value=b"1"),
                      events=[Event(topic="wallets.a", type="sample.Booked")])
        self.serve(None)
        for more, error in (
                (b"\xff", "not an encoded waybill.endpoint.Answer"), (b"\xf8\x07\x01", "field number 127"),
                (Answer(reply=b"\xff"), "reply: not an encoded sample.Balance"),
                (Answer(state=State(value=b"{")), "state: bad JSON"),
                (Answer(state=State(type="a b")), "state: its type"),
                (Answer(state=State(type="sample.Balance", value=b"\xff")), "state: not an encoded"),
                (Answer(sends=[Send(to="Audit", to_self=True)]), r"sends\[0\]: it needs either"),
                (Answer(sends=[Send(to="Audit", method="Book")]), r"sends\[0\].method: "),
                (Answer(events=[Event(topic="a", type="a/b")]), r"events\[1\].type: ")):
            with self.subTest(error):
                tail = more if isinstance(more, bytes) else more.SerializeToString()
                self.answer = lambda request: good.SerializeToString() + tail
                self.assertRegex(self.book(1), "the endpoint's answer is malformed: .*" + error)
        self.assertEqual((self.states(), self.queued()), ({}, []))


class AccountsTest(EndpointTest):
    headers = {"Authorization": "Bearer the-token-of-the-admin"}

    def config(self, options, publish='["wallets.*"]'):
        self.write("ops.token", "the-token-of-the-admin")
        self.write("hook.token", "the-token-of-the-hook")
        return wallets(self.hook.url, "atomic = true" + options, f"""
            [[account]]
            name = "ops"
            role = "admin"
            token_file = "ops.token"
            [[account]]
            name = "Hook"
            token_file = "hook.token"
            call = ["Audit"]
            publish = {publish}""")

    def setUp(self):
        super().setUp()
        self.answer = GOOD
        self.hook = Webhook(self, lambda body: self.answer)

    def test_sends_are_held_to_the_accounts_lists_as_they_are_now(self):
        self.start(self.config(', account = "Hook"'))
        self.answer = with_send(to="Payments")
        self.assertRegex(self.book(1, QUEUED), r'refused: sends\[1\]: account "Hook" may not call "Payments"')
        self.assertEqual((len(self.hook.requests), self.states(), self.queued()), (1, {}, []))
        self.answer = with_send(to="", to_self=True, options={"delay": "1h"})
        self.assertEqual(self.book(1, QUEUED), {"cents": 1})
        self.assertEqual((self.states(), len(self.queued())), ({"ann": {"n": 1}}, 2))

        self.broker.reload(self.config(', account = "Hook"', publish="[]"))
        eventually(lambda: 'events[0]: account "Hook" may not publish' in str(self.book(1)))

    def test_without_an_account_it_may_keep_state_and_send_nothing(self):
        self.start(self.config(""))
        for self.answer in (GOOD, {"events": [EVENT]}, {"sends": [{"to_self": True}]}):
            self.assertIn("needs `endpoint_options.account`", self.book(1, QUEUED))
        self.assertEqual((self.states(), self.queued()), ({}, []))
        self.answer = {"state": 1}
        self.book(1)
        self.assertEqual(self.states(), {"ann": 1})

    def test_with_an_unknown_account_it_is_down(self):
        self.broker = Broker(self, self.config(', account = "Hock"'))
        self.await_problem('no account "Hock"')


if __name__ == "__main__":
    unittest.main()
