"""The commands for partitions, while a node is away. Usage: partition_commands_test.py BIN_DIR"""

import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

PROGRAM = Path(sys.argv.pop(1)).resolve() / "waybill"
SETTING = '[[application]]\nname = "Stock"\npartitions = 1\nnodes = ["a", "b", "c"]\n'


class PartitionCommandsTest(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.brokers = {}
        for node in "abc":
            self.brokers[node] = self.start(node, "" if node == "b" else SETTING)
            self.until(f"status --node {node}", f"node {node}, waybill")

    def address(self, node):
        return f"unix:{self.scratch}/{node}.sock"

    def configure(self, node, setting):
        text = f'[broker]\nnode = "{node}"\nhttp = "off"\nstorage = "memory"\n'
        for name, links in [("a", []), ("b", ["a"]), ("c", ["a", "b"])]:
            text += f'[[node]]\nname = "{name}"\naddress = "{self.address(name)}"\nlinks = {links}\n'
        (self.scratch / f"{node}.toml").write_text(text + setting)

    def start(self, node, setting):
        self.configure(node, setting)
        broker = subprocess.Popen([PROGRAM, "broker", "--config", self.scratch / f"{node}.toml"],
                                  stderr=subprocess.DEVNULL)
        self.addCleanup(broker.wait)
        self.addCleanup(broker.kill)
        return broker

    def command(self, line):
        return [PROGRAM, *line.split(), "--broker", self.address("a")]

    def waybill(self, line):
        return subprocess.run(self.command(line), capture_output=True, text=True, timeout=60)

    def until(self, line, text):
        deadline = time.monotonic() + 60
        while text not in (done := self.waybill(line)).stdout + done.stderr:
            self.assertLess(time.monotonic(), deadline, done)
            time.sleep(0.05)
        return done

    def test_a_move_that_the_next_owner_refuses_fails_before_a_short_timeout(self):
        self.until("app list", "b (lacks the setting)")
        self.configure("b", SETTING)
        self.brokers["b"].send_signal(signal.SIGHUP)
        self.until("partition move Stock 0 a", "moved ")
        self.waybill("queue pause Stock --node a")
        refused = self.waybill("partition move Stock 0 b --timeout 20s")
        self.assertEqual(refused.returncode, 1, refused)
        self.assertIn('the log of node "a" has a refusal', refused.stderr)

    def test_a_node_that_is_away(self):
        self.until("app list", "b (lacks the setting)")
        self.configure("b", SETTING)
        self.brokers["b"].send_signal(signal.SIGHUP)
        self.until("partition move Stock 0 a", "moved ")
        message = self.waybill("send Stock hello --key lamp").stdout.strip()
        self.until("find Stock --key lamp --node a", "no_instance")
        self.until("partition move Stock 0 b", "moved ")
        self.until("partition move Stock 0 c", "moved ")
        self.assertRegex(self.until("find Stock --key lamp", "no_instance").stdout,
                         rf"(?s)^ID +NODE .*{message} +c +Stock +no_instance")

        self.brokers["b"].send_signal(signal.SIGSTOP)
        late = self.waybill("partition move Stock 0 b --timeout 1s")
        self.assertEqual(late.returncode, 3, late)
        self.assertIn("the brokers go on with the move", late.stderr)
        self.assertIn("to call the move off: waybill partition move Stock 0 c", late.stderr)

        self.brokers["b"].kill()
        self.until("partition list Stock", 'node "b" cannot be reached, so the moves to it wait')
        self.assertIn('"node":"c"', self.waybill(f"trace {message} --json").stdout.split('"reports"')[0])
        with subprocess.Popen(self.command("partition move Stock 0 b"), stderr=subprocess.PIPE,
                              text=True) as waiting:
            try:
                self.assertIn("waiting for 1 partition to move", waiting.stderr.readline())
                self.assertIn('node "b" cannot be reached', waiting.stderr.readline())
            finally:
                waiting.kill()


if __name__ == "__main__":
    unittest.main()
