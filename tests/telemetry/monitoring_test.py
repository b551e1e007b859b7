"""The log, the metrics for each method and the dashboard, with a real broker."""

import json
import re
import signal
import subprocess
import unittest

from harness import ROOT, Broker, Case, eventually

DASHBOARD = json.loads((ROOT / "packaging/dashboard.json").read_text())
ONE_ATTEMPT = '[[application]]\nname = "Jobs"\nretry = { attempts = 1 }\n'


def promtool(*arguments, stdin=""):
    done = subprocess.run(["promtool", *arguments], input=stdin, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


def dashboard_queries():
    queries = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
    for variable in DASHBOARD["templating"]["list"]:
        if variable["type"] == "query":
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            queries.append(f"sum by ({label}) ({selector})")
    return [query.replace("$__rate_interval", "1m") for query in queries]


class LogTest(Case):
    def test_three_thousand_dead_letters_take_a_few_lines_that_count_them_all(self):
        broker = Broker(self, ONE_ATTEMPT)
        broker.cli("send", "Jobs", "--lines", stdin="job\n" * 3000)
        broker.cli("receive", "Jobs", "--count", "3000", "--reject")

        def logged(noun):
            counts = [re.search(rf"(\d+) more {noun}", line) for line in broker.lines(noun)]
            return sum(int(count[1]) if count else 1 for count in counts)

        eventually(lambda: logged("dead letter") == logged("failed attempt") == 3000)
        self.assertLess(len(broker.lines("Jobs")), 20)
        self.assertEqual(broker.metrics()['waybill_dead_lettered_total{application="Jobs"}'], 3000)
        self.assertEqual(broker.lines("lost instance"), [])

    def test_a_crashed_and_a_frozen_instance_are_named(self):
        broker = Broker(self, '[broker]\nheartbeat_timeout = "2s"\n')
        for application, how, why in [("Crashed", signal.SIGKILL, "(closed|reset)"),
                                      ("Frozen", signal.SIGSTOP, "silent for 2000 ms")]:
            instance = broker.receiver(application)
            instance.send_signal(how)
            line, = eventually(lambda: broker.lines(f'lost instance in "{application}"'))
            self.assertRegex(line, f':{instance.pid}", which held 0 messages: .*{why}')
            lost = f'waybill_lost_instances_total{{application="{application}"}}'
            self.assertEqual(broker.metrics()[lost], 1)


class MetricsTest(Case):
    def setUp(self):
        super().setUp()
        self.broker = Broker(self, ONE_ATTEMPT + '[[node]]\nname = "far"\nlinks = ["local"]\n')
        self.broker.cli("send", "Jobs@far", "job")
        self.broker.cli("send", "Jobs", "job")
        self.broker.cli("receive", "Jobs", "--count", "1", "--reject")
        self.broker.receiver("Jobs", "--reply", "done")
        self.broker.cli("send", "Jobs", "job", "--request", "--delivery", "persistent")
        self.broker.cli("send", "Jobs", "job", "--request", "--delivery", "direct")

    def test_each_method_shows_in_the_metrics_the_status_and_the_command(self):
        promtool("check", "metrics", stdin=self.broker.get("/metrics"))
        metrics = self.broker.metrics()
        for name, labels, count in [("outcomes_total", '"queued",code="OK"', 1),
                                    ("outcomes_total", '"queued",code="UNAVAILABLE"', 1),
                                    ("outcomes_total", '"direct",code="OK"', 1),
                                    ("wait_seconds_count", '"queued"', 2),
                                    ("handling_seconds_bucket", '"queued",le="+Inf"', 2),
                                    ("handling_seconds_bucket", '"direct",le="3600"', 1)]:
            series = f'waybill_method_{name}{{application="Jobs",method="raw",delivery={labels}}}'
            self.assertEqual(metrics[series], count)

        def stats(query):
            status = json.loads(self.broker.get("/api/v1/status" + query))
            return status["applications"][0].get("method_stats")

        self.assertFalse(stats(""))
        self.assertEqual(len(stats("?methods=true")), 2)
        shown = [json.loads(line) for line in self.broker.cli("status", "--methods", "--json").splitlines()]
        self.assertEqual([(one["delivery"], one["outcomes"]) for one in shown],
                         [("queued", {"OK": 1, "UNAVAILABLE": 1}), ("direct", {"OK": 1})])

    def test_the_dashboard_asks_only_for_metrics_and_labels_that_exist(self):
        labels = {}
        for series in self.broker.metrics():
            labels.setdefault(series.split("{")[0], {"instance"}).update(re.findall(r'(\w+)="', series))
        queries = dashboard_queries()
        self.assertGreater(len(queries), 20)
        for query in queries:
            with self.subTest(query):
                names = re.findall(r"waybill_\w+", query)
                self.assertTrue(names)
                grouped = re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", query)))
                for name in names:
                    self.assertIn(name, labels)
                    self.assertLessEqual({*grouped, *re.findall(r'(\w+)(?:=|=~|!=)"', query)}, labels[name])

    def test_the_dashboards_queries_parse(self):
        rules = [{"record": f"query{i}", "expr": query} for i, query in enumerate(dashboard_queries())]
        (self.folder / "rules.yml").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
        promtool("check", "rules", self.folder / "rules.yml")


if __name__ == "__main__":
    unittest.main()
