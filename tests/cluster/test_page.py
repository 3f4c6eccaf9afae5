import os
import urllib.error
import urllib.request

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from tests.harness.hub import WithFleet, config, workload
from tests.harness.kubernetes import program
from tests.harness.processes import eventually, free_port, run

MARKUP = "<img src=x onerror=document.title='owned'>"


def open_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    flags = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync
        --disable-background-networking --disable-component-update --window-size=1280,900"""
    for flag in flags.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    return webdriver.Chrome(service=Service(program("chromedriver")), options=options)


def rows(browser, section):
    script = "return [...document.querySelectorAll(arguments[0])].map((row) => row.innerText)"
    return browser.execute_script(script, f"#{section} tbody tr")


class Page(WithFleet):
    def setUp(self):
        super().setUp()
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}/"
        self.hub = self.start_hub("--http", address)
        self.join(self.hub, "n1", "--node-labels", "zone=a", "--reserved", "cpu=2")
        self.other = self.join(self.hub, "n2", "--node-labels", "zone=b")
        shop = {"kind": "Tenant", "name": "shop", "hard": {"cpu": 4}}
        self.hub.apply(shop, workload("web", 5, tenant="shop", nodeSelector={"zone": "a"}))
        self.hub.settled("web")

    def test_the_page_shows_filters_and_follows_the_fleet(self):
        browser = self.enterContext(open_browser())
        browser.get(self.url)
        eventually(lambda: len(rows(browser, "nodes")) == 2)
        self.assertIn("2 free of 6 allocatable", rows(browser, "nodes")[0])
        widths = (
            "return [...document.querySelector('#nodes .bar').children].map((i) => i.style.width)"
        )
        self.assertEqual(browser.execute_script(widths), ["25%", "50%", "25%"])
        self.assertIn("1 pending: the cpu quota", rows(browser, "workloads")[0])
        self.assertIn("cpu 4 of 4", rows(browser, "tenants")[0])

        # A refusal quotes what was typed.
        self.hub.apply(
            {"kind": "QuotaSource", "name": "q", "url": self.url, "caFile": f"/{MARKUP}"}
        )
        self.hub.apply(config("all", {"systemReserved": {"cpu": 20}}))
        self.other.stop()
        eventually(lambda: "NotReady" in str(rows(browser, "nodes")))
        eventually(lambda: "Halted" in str(rows(browser, "configs")))
        eventually(lambda: MARKUP in str(*rows(browser, "sources")))
        self.assertEqual(browser.find_elements(By.TAG_NAME, "img"), [])

        browser.find_element(By.ID, "filter").send_keys("zone=a")
        self.assertEqual([row.split()[0] for row in rows(browser, "nodes")], ["n1"])
        self.hub.stop()
        eventually(lambda: "does not answer" in browser.find_element(By.ID, "notice").text)

    def test_metrics_are_valid(self):
        def metrics():
            with urllib.request.urlopen(self.url + "metrics") as reply:
                return reply.read().decode()

        eventually(
            lambda: 'allot_hub_workload_replicas{workload="web",state="ready"} 4' in metrics()
        )
        self.assertIn('allot_hub_node_allocatable{node="n1",resource="cpu"} 6', metrics())
        checked = run(program("promtool"), "check", "metrics", input=metrics())
        self.assertEqual(checked.code, 0, checked)

    def test_it_is_read_only_and_only_for_local_names(self):
        for options in {"data": b"", "method": "POST"}, {"headers": {"Host": "elsewhere.example"}}:
            with self.assertRaisesRegex(urllib.error.HTTPError, "403"):
                urllib.request.urlopen(urllib.request.Request(self.url + "fleet.json", **options))
