import json
import socket
import subprocess
import urllib.request

from tests.harness.agent import WithFolder, write
from tests.harness.processes import TOP, eventually, free_port, run

ALERTS = TOP / "packaging/alerts.yaml"


def fetch(url):
    try:
        with urllib.request.urlopen(url, timeout=10) as reply:
            return reply.read().decode()
    except OSError:
        return ""


class Metrics(WithFolder):
    def test_promtool_passes_the_metrics_the_textfile_and_the_rules(self):
        address, textfile = f"127.0.0.1:{free_port()}", self.folder / "allot.prom"
        agent = self.agent("--metrics-address", address, "--metrics-textfile", textfile)
        agent.allot("set", "--system-reserved", "memory=1Gi")
        line = 'allot_reserved{reason="system-reserved",resource="memory"} 1073741824'
        eventually(lambda: line in textfile.read_text())
        for text in fetch(f"http://{address}/metrics"), textfile.read_text():
            self.assertIn(line, text)
            self.assertEqual(run("promtool", "check", "metrics", input=text), (0, "", ""))
        self.assertEqual(run("promtool", "check", "rules", ALERTS).code, 0)

    def test_a_real_prometheus_scrapes_them_and_raises_an_alert(self):
        address, web = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
        absent = "--allocatable-from", self.folder / "absent"
        agent = self.agent("--metrics-address", address, "--allocatable", "cpu=1500m", *absent)
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(ALERTS)],
            "scrape_configs": [{"job_name": "allot", "static_configs": [{"targets": [address]}]}],
        }
        write(self.folder / "prometheus.yml", json.dumps(config))
        flags = f"--config.file=prometheus.yml --storage.tsdb.path=data --web.listen-address={web}"
        server = self.enterContext(
            subprocess.Popen(
                ["prometheus", *flags.split()], cwd=self.folder, stderr=subprocess.DEVNULL
            )
        )
        self.addCleanup(server.kill)
        eventually(lambda: '"1.5"' in fetch(f"http://{web}/api/v1/query?query=allot_allocatable"))
        eventually(lambda: "AllotLinkDown" in fetch(f"http://{web}/api/v1/alerts"))
        self.assertNotIn("AllotNotEnforcing", fetch(f"http://{web}/api/v1/alerts"))
        agent.stop()
        eventually(lambda: "AllotGone" in fetch(f"http://{web}/api/v1/alerts"))

    def test_a_reload_moves_the_port_unless_the_new_one_is_taken(self):
        first, second = (f"127.0.0.1:{free_port()}" for _ in range(2))
        agent = self.agent()
        for address in first, second:
            agent.reload(f"metricsAddress: {address}")
            eventually(lambda: "allot_capacity" in fetch(f"http://{address}/metrics"))
        self.assertEqual(fetch(f"http://{first}/metrics"), "")
        with socket.create_server(("127.0.0.1", 0)) as taken:
            agent.reload(f"metricsAddress: 127.0.0.1:{taken.getsockname()[1]}")
            agent.await_condition("SettingsValid", "Refused", "cannot listen")
        self.assertIn("allot_capacity", fetch(f"http://{second}/metrics"))

    def test_a_textfile_that_moves_is_not_left_behind_but_outlasts_the_agent(self):
        first, second = self.folder / "a.prom", self.folder / "b.prom"
        agent = self.agent()
        for path in first, second:
            agent.reload(f"metricsTextfile: {path}")
            eventually(path.exists)
        agent.stop()
        self.assertEqual(list(self.folder.glob("*.prom")), [second])
