"""Shows that the layer check refuses each kind of violation, on small trees of its own."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import check_layers

QUEUE = "broker/core/queue/queue.h"
ROUTER = "broker/core/routing/router.h"


class CheckLayersTest(unittest.TestCase):
    def run_check(self, files: dict[str, str]) -> subprocess.CompletedProcess[str]:
        with tempfile.TemporaryDirectory() as root:
            for name, text in files.items():
                Path(root, name).parent.mkdir(parents=True, exist_ok=True)
                Path(root, name).write_text(text)
            return subprocess.run([sys.executable, check_layers.__file__, root], capture_output=True,
                                  text=True)

    def assert_refused(self, files: dict[str, str], reason: str) -> None:
        result = self.run_check(files)
        self.assertEqual(result.returncode, 1)
        self.assertIn(reason, result.stderr)

    def test_accepts_an_include_of_a_lower_layer(self) -> None:
        result = self.run_check({QUEUE: "#include <map>", ROUTER: f'#include "{QUEUE}"'})
        self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_refuses_an_include_of_a_higher_layer_however_it_is_written(self) -> None:
        for header in (f'"{ROUTER}"', f"<{ROUTER}>", '"../routing/router.h"'):
            self.assert_refused({QUEUE: f"\n#include {header}", ROUTER: ""},
                                f"{QUEUE}:2: broker/core/queue may not include {ROUTER}")

    def test_only_the_node_includes_the_cores_folders(self) -> None:
        files = {QUEUE: "", "broker/core/node.cc": f'#include "{QUEUE}"'}
        self.assertEqual(self.run_check(files).returncode, 0)
        self.assert_refused({**files, "broker/core/effects.h": f'#include "{QUEUE}"'}, "effects.h:1")

    def test_one_allowed_header_does_not_open_its_folder(self) -> None:
        self.assert_refused({QUEUE: '#include "waybill/client.h"', "rpc/include/waybill/client.h": ""},
                            "may not include rpc/include/waybill/client.h")

    def test_refuses_a_header_that_does_not_exist(self) -> None:
        self.assert_refused({ROUTER: f'#include "{QUEUE}"'}, f"{QUEUE} does not exist")

    def test_refuses_a_folder_that_is_not_in_the_table(self) -> None:
        self.assert_refused({"broker/core/extra/extra.h": ""}, "broker/core/extra: this folder is missing")

    def test_refuses_io_clocks_and_threads_in_the_core(self) -> None:
        for header in ("<fstream>", "<unistd.h>", "<chrono>", '"absl/time/clock.h"', "<thread>", "<mutex>"):
            self.assert_refused({QUEUE: f"#include {header}"}, "the core has no I/O, clock or threads")

    def test_refuses_the_clients_internals_in_a_gateway(self) -> None:
        for line in ("waybill::internal::Connection c;", "internal::Connection c;",
                     "using namespace ::waybill::internal;"):
            self.assert_refused({"broker/gateways/http/server.cc": line}, "not waybill::internal")

    def test_refuses_a_cycle_in_the_table(self) -> None:
        [problem] = check_layers.check_table({"a": ["b"], "b": ["a/one.h"]})
        self.assertIn("the table has a cycle", problem)

    def test_refuses_an_unknown_layer_in_the_table(self) -> None:
        [problem] = check_layers.check_table({"a": ["a/typo"]})
        self.assertIn("in no layer", problem)


if __name__ == "__main__":
    unittest.main()
