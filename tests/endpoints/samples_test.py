"""Runs the programs of samples/atomic. With $NODE, those for Node.js; else those for Python."""

import os
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor

from fixture import Process
from scripted import GENERATED, QUEUED, ROOT, WALLET, EndpointTest, wallets

NODE = os.environ.get("NODE")
OPTIONS = 'atomic = true, headers.authorization = { file = "token", prefix = "Bearer " }'


class SamplesTest(EndpointTest):
    def launch(self, name, scheme, *arguments):
        address = self.free_address()
        program = [NODE, WALLET.with_name(name + ".js")] if NODE else [
            sys.executable, "-B", WALLET.with_name(name + ".py")]
        Process(self, [*program, address.split(":")[1], self.folder / "token", *arguments],
                {"PYTHONPATH": GENERATED.name}).await_output("listening on")
        return f"{scheme}://{address}"

    def assert_keeps_wallets(self, name, scheme, *arguments):
        token = self.write("token", "the-token\n")
        url = self.launch(name, scheme, *arguments)
        self.start(wallets(url, OPTIONS))
        with ThreadPoolExecutor(4) as callers:
            replies = list(callers.map(lambda number: self.book(1, QUEUED if number % 2 else {}), range(12)))
        self.assertEqual(sorted(reply["cents"] for reply in replies), list(range(1, 13)))
        self.assertIn("the balance is only 12", self.book(-13, QUEUED))
        self.assertEqual(self.book(7, owner="bob"), {"cents": 7})
        self.assertEqual(self.book(-7, owner="bob"), {"cents": 0})
        self.assertEqual(self.book(2, owner="bob"), {"cents": 2})
        self.assertEqual(self.states(), {"ann": {"cents": 12}, "bob": {"cents": 2}})
        self.assertEqual([one["payload"]["balance"] for one in self.queued()], [*range(1, 13), 7, 0, 2])
        token.write_text("another")
        self.assertIn("wrong token", self.book(1))

    def test_the_webhook(self):
        self.assert_keeps_wallets("wallet_webhook", "http")

    def test_the_grpc_server(self):
        self.assert_keeps_wallets("wallet_grpc", "grpc", *([ROOT / "protos"] if NODE else []))


if __name__ == "__main__":
    unittest.main()
