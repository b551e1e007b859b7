"""The checker of `./dev cluster` passes a right history, and names each kind of wrong one."""

import unittest

import history

HISTORY = """\
1.0 start page-0 1 \n1.1 start page-0 2 \n1.2 ok page-0 1 1\n4.1 ok page-0 2 2
5.0 start run-0 3 \n5.5 ok run-0 3 3
"""
PAGES = {"page-0": [1, 2], "run-0": [1, 2, 3]}
TIMED_OUT = "6.0 start page-0 3 \n36.0 error page-0 3 DEADLINE_EXCEEDED: no answer\n"


def kinds(problems):
    return {problem.split(":")[0] for problem in problems}


def check(pages, more="", outages=(), full_disks=()):
    return kinds(history.check_calls(history.parse(HISTORY + more), PAGES | pages, outages, full_disks))


class HistoryTest(unittest.TestCase):
    def test_right_history_passes(self):
        self.assertEqual(check({}), set())

    def test_wrong_pages(self):
        self.assertEqual(check({"page-0": [1]}), {"lost"})
        self.assertEqual(check({"page-0": [1, 2, 2]}), {"doubled"})
        self.assertEqual(check({"page-0": [2, 1]}), {"out of order", "changed"})
        self.assertEqual(check({"page-0": [1, 2, 7]}), {"never sent"})

    def test_wrong_steps_of_a_workflow(self):
        self.assertEqual(check({"run-0": [1, 3]}), {"lost", "changed"})
        self.assertEqual(check({"run-0": [1, 1, 2, 3]}), {"doubled", "changed"})

    def test_call_may_fail_only_during_an_outage_and_may_then_have_run(self):
        self.assertEqual(check({}, TIMED_OUT), {"failed"})
        self.assertEqual(check({}, TIMED_OUT, [(10, 50)]), set())
        self.assertEqual(check({"page-0": [1, 2, 3]}, TIMED_OUT, [(10, 50)]), set())
        self.assertEqual(check({}, "6.0 start page-0 3 \n"), {"unanswered"})

    def test_call_may_be_refused_only_on_a_full_disk_and_has_then_not_run(self):
        refused = "6.0 start page-0 3 \n6.1 error page-0 3 RESOURCE_EXHAUSTED: the disk is nearly full\n"
        self.assertEqual(check({}, refused), {"failed"})
        self.assertEqual(check({}, refused, full_disks=[(5, 7)]), set())
        self.assertEqual(check({"page-0": [1, 2, 3]}, refused, full_disks=[(5, 7)]), {"refused and run"})
        self.assertEqual(check({}, TIMED_OUT, full_disks=[(5, 7)]), {"failed"})

    def test_nothing_is_confirmed_during_an_outage(self):
        self.assertEqual(check({}, outages=[(4.5, 6)]), {"confirmed without a majority"})

    def test_firings(self):
        self.assertEqual(kinds(history.check_firings([10, 20, 31], 10, 3)), set())
        self.assertEqual(kinds(history.check_firings([10, 30], 10, 2)), {"lost"})
        self.assertEqual(kinds(history.check_firings([10, 20, 21], 10, 3)), {"doubled"})
        self.assertEqual(kinds(history.check_firings([10, 20], 10, 3)), {"miscounted"})
        self.assertEqual(kinds(history.check_firings([], 10, 0)), {"miscounted"})

    def test_pause_is_the_longest_wait(self):
        self.assertAlmostEqual(history.longest_pause(history.parse(HISTORY), 0, 10), 3.0)
        self.assertAlmostEqual(history.longest_pause(history.parse(HISTORY), 5, 10), 0.5)


if __name__ == "__main__":
    unittest.main()
