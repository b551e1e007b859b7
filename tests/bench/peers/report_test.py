"""Tests the ratios and the exit code of report.py."""
import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path


def runs(workload, system, field, values, **more):
    return [{"workload": workload, "system": system, "cpu_seconds": 1, **more,
             "result": {"calls": 1000, "calls_per_second": 1, field: value}} for value in values]


def report(lines):
    with tempfile.TemporaryDirectory() as folder:
        return subprocess.run([sys.executable, Path(__file__).with_name("report.py"), f"{folder}/chart.svg"],
                              input="".join(json.dumps(line) + "\n" for line in lines),
                              capture_output=True, encoding="utf-8", check=False)


class ReportTest(unittest.TestCase):
    def test_a_rate_must_reach_its_ratio_of_medians(self):
        redis = runs("persistent", "Redis Streams", "calls_per_second", [100, 1, 900])
        met = report(runs("persistent", "Waybill", "calls_per_second", [1, 350, 360]) + redis)
        self.assertIn("| 3.50 | 3.5 | 5 | yes |", met.stdout)
        self.assertEqual(met.returncode, 0)
        missed = report(runs("persistent", "Waybill", "calls_per_second", [1, 340, 9000]) + redis)
        self.assertIn("| 3.40 | 3.5 | 5 | no |", missed.stdout)
        self.assertEqual(missed.returncode, 1)
        self.assertIn("must reach: persistent", missed.stderr)

    def test_a_latency_must_stay_within_its_ratio(self):
        nats = runs("direct-lone", "NATS", "p50_us", [100])
        self.assertEqual(report(runs("direct-lone", "Waybill", "p50_us", [90]) + nats).returncode, 0)
        self.assertEqual(report(runs("direct-lone", "Waybill", "p50_us", [101]) + nats).returncode, 1)

    def test_a_variant_does_not_count_for_the_target(self):
        lines = (runs("direct", "Waybill", "calls_per_second", [100])
                 + runs("direct", "Waybill, inline", "calls_per_second", [900])
                 + runs("direct", "NATS", "calls_per_second", [100]))
        self.assertEqual(report(lines).returncode, 1)

    def test_the_loop_is_shown_for_each_call(self):
        shown = report(runs("backlog", "Waybill", "calls_per_second", [5], loop_seconds=0.0025))
        self.assertIn("| 1,000.0 | 2.5 |", shown.stdout)

    def test_no_runs_is_a_failure(self):
        self.assertEqual(report([]).returncode, 1)


if __name__ == "__main__":
    unittest.main()
