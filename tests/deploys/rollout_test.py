"""Two releases of a service and of a saga, side by side."""

import threading
import unittest

from fixture import Broker, Test, eventually


class Load:
    """Sends one kind of message again and again, each until it is accepted. The Nth is worth N cents."""

    def __init__(self, test, broker, path, request_of):
        self.count = 0
        self.answers = []
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(broker, path, request_of), daemon=True)
        self._thread.start()
        test.addCleanup(self._stopping.set)

    def _run(self, broker, path, request_of):
        while not self._stopping.is_set():
            cents = self.count + 1
            headers = {"Idempotency-Key": f"{path}-{cents}"}

            def send():
                status, answer, _ = broker.post(path, request_of(cents), headers)
                return status == 202 and answer
            self.answers.append(eventually(send))
            self.count = cents

    def stop(self):
        """Returns the cents and the number of all that was sent."""
        self._stopping.set()
        self._thread.join()
        return self.count * (self.count + 1) // 2, self.count


def let_run(loads):
    wanted = [load.count + 5 for load in loads]
    eventually(lambda: all(load.count >= count for load, count in zip(loads, wanted)))


class RolloutTest(Test):
    def setUp(self):
        super().setUp()
        self.broker = Broker(self)

    def serve_both(self, release):
        return [self.broker.serve(release, name) for name in ("Billing", "Orders")]

    def stop(self, processes):
        for process in processes:
            self.assertEqual(process.stop(), 0, process.output())

    def bills(self, path, account):
        return Load(self, self.broker, path, lambda cents: {"account": account, "cents": cents})

    def await_drained(self):
        eventually(lambda: all(self.broker.status(name)["messages"] == "0" for name in ("Orders", "Billing")))

    def test_forward_and_back_under_load_with_exact_accounts(self):
        broker = self.broker
        # With one attempt, any message that a deploy fails is a dead letter.
        for name in ("Billing", "Orders"):
            broker.cli("app", "add", name, "--attempts", "1", "--schema-changes", "refuse")
        old = self.serve_both(1)
        bills = self.bills("call/Billing/shop.Billing/Book", "bills")
        orders = Load(self, broker, "call/Orders/shop.Orders/Place", lambda n: {"id": f"o{n}", "cents": n})
        let_run([bills, orders])

        new = self.serve_both(2)
        tips = self.bills("call/Billing/shop.Billing/Tip", "tips")
        events = self.bills("publish/paid.card?type=shop.Paid", "events")
        loads = [bills, orders, tips, events]
        let_run(loads)
        self.stop(old)
        old = self.serve_both(1)
        let_run(loads)
        broker.process.kill()
        broker.start()
        let_run(loads)
        self.stop(new)
        let_run([bills, orders, events])
        new = self.serve_both(2)
        self.stop(old)
        let_run(loads)

        incompatible = broker.launch(3, "Billing")
        self.assertEqual(incompatible.wait(), 1)
        self.assertIn("shop.Bill.cents changes from int32 to shop.Money", incompatible.output())

        old = self.serve_both(1)
        let_run(loads)
        sent = {"tips": tips.stop(), "events": events.stop()}
        eventually(lambda: all(broker.account(name)[1] >= total[1] for name, total in sent.items()))
        self.stop(new)
        let_run([bills, orders])
        sent["bills"] = bills.stop()
        sent["orders"] = sent["completed"] = orders.stop()
        eventually(lambda: broker.account("completed")[1] + broker.account("compensated")[1] >= orders.count)
        self.await_drained()

        self.assertEqual({name: broker.account(name) for name in sent}, sent)
        self.assertEqual(broker.account("compensated"), (0, 0))
        self.assertEqual({answer["subscribers"] for answer in events.answers}, {1})
        self.assertEqual([broker.status(name)["dead"] for name in ("Billing", "Orders")], ["0", "0"])

    def test_a_subscription_ends_after_its_grace_period_and_leaves_dead_letters(self):
        broker = self.broker
        self.stop([broker.serve(2)])
        broker.serve(1)
        self.assertIn('no instance declares the subscription to "paid.*"', broker.warnings("Billing"))

        def publish():
            return broker.post("publish/paid.card?type=shop.Paid", {"account": "a", "cents": 7})[1]
        event = publish()
        self.assertEqual(event["subscribers"], 1)
        eventually(lambda: "waits for one until the grace period ends" in broker.cli("trace", event["id"]))

        broker.cli("app", "set", "Billing", "--deploy-grace", "100ms")
        broker.process.await_output('the subscription to "paid.*" for shop.Paid has ended')
        eventually(lambda: broker.status("Billing")["dead"] == "1")
        self.assertEqual(publish()["subscribers"], 0)

        broker.serve(2)
        broker.cli("dead", "retry", "Billing")
        eventually(lambda: broker.account("a") == (7, 1))

    def test_a_subscription_outlasts_its_grace_period_while_nothing_runs(self):
        broker = self.broker
        broker.cli("app", "add", "Billing", "--deploy-grace", "1ms")
        self.stop([broker.serve(2)])
        broker.process.kill()
        broker.start()
        self.assertEqual(broker.post("publish/paid.x?type=shop.Paid", {})[1]["subscribers"], 1)

    def test_a_saga_in_an_unknown_phase_is_held_until_a_release_knows_it(self):
        broker = self.broker
        broker.cli("app", "add", "Orders", "--attempts", "1")
        broker.serve(1)
        new = broker.serve(2, "Orders")
        broker.call("shop.Orders/Place", {"id": "o", "cents": 5, "needs_review": True}, to="Orders")
        eventually(lambda: broker.status("Orders")["handled"] == "1")
        self.stop([new])
        broker.serve(1, "Orders")
        self.assertIn('the phase "REVIEW" of shop.Order.Phase is removed', broker.warnings("Orders"))

        approval = broker.call("shop.Orders/Approve", {"id": "o"}, to="Orders")
        eventually(lambda: "is held at Orders" in broker.cli("trace", approval))
        self.assertIn('is in the phase "REVIEW"', broker.cli("trace", approval))
        self.assertIn('messages are held: the saga for key "o"', broker.cli("status"))

        broker.serve(2, "Orders")
        eventually(lambda: broker.account("completed") == (5, 1))
        self.assertEqual(broker.status("Orders")["dead"], "0")

    def test_a_renamed_phase_keeps_its_rules(self):
        broker = self.broker
        old = broker.serve(1, "Orders")
        broker.call("shop.Orders/Place", {"id": "o", "cents": 5}, to="Orders")
        eventually(lambda: "CHARGING" in broker.cli("state", "list", "Orders"))
        self.stop([old])
        self.serve_both(2)
        eventually(lambda: broker.account("completed") == (5, 1))
        self.assertEqual(broker.warnings("Orders"), "")

    def test_the_schema_follows_the_connected_instances(self):
        broker = self.broker

        def tip():
            return broker.post("call/Billing/shop.Billing/Tip", {"account": "a", "cents": 1})[0]
        new = broker.serve(2)
        old = broker.serve(1)
        self.assertEqual(tip(), 202)
        self.stop([old, new])
        self.assertEqual(tip(), 202)
        broker.serve(1)
        eventually(lambda: tip() == 404)


if __name__ == "__main__":
    unittest.main()
