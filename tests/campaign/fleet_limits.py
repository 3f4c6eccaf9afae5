import itertools
import json
import time

import grpc

from tests.campaign.limit_case import KiB, LimitCase, numbered, padded
from tests.harness.agent import write
from tests.harness.calls import bundle_api, hub_api, to_hub
from tests.harness.hub import Client, config, documents, workload
from tests.harness.processes import MiB, allot, eventually
from tests.harness.web import serving


def plan(*specs):
    return allot("plan", "-o", "json", "-f", "-", input=documents(*specs))


def node(name):
    return {"kind": "Node", "name": name, "allocatable": {"cpu": 1}}


def free(name, replicas, **fields):
    return workload(name, replicas, requests={}, **fields)


def dense_files(largest):
    """Just within the limit on size, so that they reach the parser. With what refuses each."""
    pairs = largest // 2 - 10
    return [
        ("[[" * pairs, "512 KiB"),
        ("[" * 500 * KiB, "32 levels"),
        ("- " * pairs, "32 levels"),
        (f"[{'a,' * pairs}]", "512 KiB"),
        ("- a\n" * (pairs // 2), "values"),
    ]


class Plans(LimitCase):
    def test_size(self):
        one = json.dumps(node("n"))
        self.assert_limit(
            lambda size: plan(padded(one, size)), 32 * MiB - 10, [200 * MiB], "32 MiB"
        )

    def test_a_file_that_is_all_brackets_or_all_values(self):
        for text, words in dense_files(32 * MiB):
            with self.subTest(text[:4]), self.soon():
                self.assert_refused(plan(text), 2, words)

    def test_replicas_and_workloads_on_one_node(self):
        def placed(*specs):
            items = json.loads(plan(node("n"), *specs).out)["items"]
            return sum(one["replicas"] - one["pending"] for one in items)

        for asked in 1000, 1_000_000:
            self.assertEqual(placed(free("w", asked, command=["true"])), 1000)
        for asked in 5000, 20_000:
            self.assertEqual(placed(*(free(name, 1) for name in numbered("w{}", asked))), 5000)


class WithHub(LimitCase):
    def setUp(self):
        super().setUp()
        self.hub = self.start_hub("--heartbeat", "10s")

    def assert_size(self, make, inside, outside, words):
        self.assert_limit(lambda size: self.hub.try_apply(make(size)), inside, outside, words)

    def assert_count(self, make, most, far, words, client=None):
        attempt = lambda count: (client or self.hub).try_apply(*map(make, numbered("x{}", count)))
        self.assert_limit(attempt, most, [most + 1, far], words)
        self.assert_refused((client or self.hub).try_apply(make("more")), 2, words)


class Documents(WithHub):
    def test_one_apply(self):
        one = json.dumps(free("w", 1))
        self.assert_size(
            lambda size: padded(one, size), 4 * MiB - 10, [4 * MiB + 1, 200 * MiB], "4 MiB"
        )

    def test_an_apply_that_is_all_brackets_or_all_values(self):
        for text, words in dense_files(4 * MiB):
            with self.subTest(text[:4]), self.soon():
                self.assert_refused(self.hub.try_apply(text), 2, words)

    def test_one_document(self):
        make = lambda count: config("c", {}, nodeNames=numbered("{:030}", count))
        self.assert_size(make, 8100, [8200, 15_000], "256 KiB")
        with self.soon():
            self.assert_refused(self.hub.try_apply(make(100_000)), 2, "512 KiB")

    def test_a_template(self):
        make = lambda size: free("w", 1, command=["x", "x" * size])
        self.assert_size(make, 16 * KiB - 20, [16 * KiB, 200 * KiB], "16 KiB")

    def test_templates_with_overrides(self):
        def make(count, size=15 * KiB):
            overrides = dict.fromkeys(numbered("g{}", count), {})
            return free("w", 1, command=["x", "x" * size], overrides=overrides)

        self.assert_size(make, 15, [17, 256], "256 KiB")
        self.assert_size(lambda count: make(count, 1), 256, [257, 20_000], "256 groups")

    def test_settings(self):
        make = lambda count: config(
            "c", {"allocatable": dict.fromkeys(numbered("a.b/r{:05}", count), 1)}
        )
        self.assert_size(make, 90, [100, 25_000], "4 KiB")
        with self.soon():
            self.assert_refused(self.hub.try_apply(make(100_000)), 2, "512 KiB")

    def test_names_and_labels(self):
        self.assert_size(lambda size: free("x" * size, 1), 56, [57, 200 * KiB], "56 letters")
        make = lambda count: free("w", 1, labels=dict.fromkeys(numbered("l{}", count), "a"))
        self.assert_size(make, 64, [65, 10_000], "64 labels")

    def test_replicas_of_one_workload(self):
        self.assert_size(lambda count: free("w", count), 10**6, [10**6 + 1, 10**9], "1000000")

    def test_profiles(self):
        self.assert_size(lambda count: policy("p", count), 100, [101, 5000], "100 profiles")


def policy(name, profiles=1):
    each = [{"name": one, "plugins": ["RestoreDistribution"]} for one in numbered("p{}", profiles)]
    return {"kind": "RebalancePolicy", "name": name, "profiles": each}


class Counts(WithHub):
    def test_workloads(self):
        self.assert_count(lambda name: free(name, 1), 20_000, 50_000, "20000 workloads")

    def test_replicas(self):
        self.assert_count(lambda name: free(name, 10**6), 5, 10_000, "5000000 replicas")

    def test_tenants(self):
        self.assert_count(lambda name: {"kind": "Tenant", "name": name}, 10_000, 100_000, "10000")

    def test_configs(self):
        make = lambda name: {
            "kind": "NodeConfig",
            "name": name,
            "settings": {},
            "nodeNames": [name],
        }
        self.assert_count(make, 20_000, 45_000, "20000 NodeConfigs")

    def test_configs_without_names(self):
        self.assert_count(lambda name: config(name, {}), 100, 20_000, "100 without")

    def test_configs_for_one_node(self):
        self.assert_count(
            lambda name: config(name, {}, nodeNames=["n"]), 10, 20_000, "10 NodeConfigs"
        )

    def test_sources_and_policies(self):
        self.assert_count(policy, 16, 10_000, "16")
        with serving(lambda _: (200, "{}")) as address:
            source = lambda name: {"kind": "QuotaSource", "name": name, "url": f"http://{address}"}
            self.assert_count(source, 16, 10_000, "16")

    def tenant(self, name):
        self.hub.apply({"kind": "Tenant", "name": name})
        return Client(write(self.folder / name, self.hub.do("context", "create", "--tenant", name)))

    def test_documents_created_by_a_tenant(self):
        for tenant, fields, most, far in [
            ("a", {}, 1000, 19_000),
            ("b", {"replicas": 1000}, 100, 1000),
            ("c", {"command": ["x", "x" * 15_000], "overrides": {"g": {}, "h": {}}}, 93, 250),
        ]:
            make = lambda name: free(tenant + name, 1) | fields
            self.assert_count(make, most, far, "a tenant's own", self.tenant(tenant))

    def test_watchers(self):
        tenant = self.tenant("a")
        tenant.apply(free("w", 1))
        request = hub_api.Names(names=["w"]).SerializeToString
        for client, most in (tenant, 64), (self.hub, 1024):
            connect = lambda: to_hub(self.hub.address, json.loads(client.context.read_text()))
            self.assert_most_streams(connect, "/allot.v1.Hub/WatchWorkload", request, most)


class Feeds(WithHub):
    def test_a_quota_reply(self):
        replies = ["{}"]
        with serving(lambda _: (200, replies[-1])) as address:
            url = f"http://{address}"
            self.hub.apply({"kind": "QuotaSource", "name": "q", "url": url, "interval": "1s"})
            for outside, words in [
                (padded("{}", MiB + 1), "1 MiB"),
                (padded("{}", 200 * MiB), "1 MiB"),
                ("[" * (MiB // 2) + "]" * (MiB // 2), "limit of"),
            ]:
                replies.append(padded('{"a": {"hard": {"cpu": 1}}}', MiB))
                self.hub.until("quotasource", "q", lambda one: one["state"] == "Current")
                with self.soon():
                    replies.append(outside)
                    self.hub.until("quotasource", "q", lambda one: words in one["message"])

    def report(self, name, sizes):
        """Speaks as a node whose reports have these sizes, and count up in allocatable pid."""
        agent = self.join(self.hub, name)
        agent.stop()
        context = json.loads((agent.state_dir / "membership.json").read_text())["context"]

        def reports():
            for number, size in enumerate(sizes, start=1):
                status = {"allocatable": {"pid": str(number)}, "warnings": ["x" * size]}
                yield bundle_api.NodeReport(status=status).SerializeToString()
            time.sleep(20)

        channel = self.enterContext(to_hub(self.hub.address, context))
        return channel.stream_stream("/allot.v1.Hub/Connect")(reports())

    def reports_read(self, name):
        return int(self.hub.items("nodes")[name]["allocatable"]["pid"].replace("k", "000"))

    def test_a_report(self):
        stream = self.report("inside", [MiB - 100])
        eventually(lambda: self.reports_read("inside") == 1)
        self.assertTrue(stream.is_active())
        for name, size in ("near", MiB), ("far", 100 * MiB):
            with self.soon(), self.assertRaisesRegex(grpc.RpcError, "1 MiB|larger than max"):
                list(self.report(name, [size]))

    def test_the_rate_of_reports(self):
        for name, size, rate in ("small", 0, 20), ("large", 100 * KiB, 2):
            stream = self.report(name, itertools.repeat(size, 20_000))
            time.sleep(2)
            began, before = time.monotonic(), self.reports_read(name)
            time.sleep(5)
            read = self.reports_read(name) - before
            self.assertTrue(rate * 4 <= read <= rate * (time.monotonic() - began) + 1, read)
            stream.cancel()
