import json
import time
from concurrent.futures import ThreadPoolExecutor

from tests.harness.agent import write
from tests.harness.hub import Client, WithFleet, config, workload
from tests.harness.processes import amount
from tests.harness.web import serving


def tenant(name, **hard):
    return {"kind": "Tenant", "name": name, "hard": hard}


class Tenants(WithFleet):
    def setUp(self):
        super().setUp()
        self.hub = self.start_hub()
        self.agents = [self.join(self.hub, name) for name in ("n1", "n2")]

    def test_200_racing_applies_never_exceed_a_quota(self):
        def apply(n):
            self.hub.apply(workload(f"w{n}", 2, tenant="shop", requests={"cpu": "100m"}))
            return amount(self.hub.items("tenants")["shop"]["used"]["cpu"])

        self.hub.apply(tenant("shop", cpu=5))
        with ThreadPoolExecutor(20) as pool:
            self.assertEqual(max(pool.map(apply, range(200))), 5)
        self.assertEqual(sum(one["pending"] for one in self.hub.items("workloads").values()), 350)
        self.assertLessEqual(
            sum(amount(one.status()["requested"]["cpu"]) for one in self.agents), 5.001
        )

    def test_a_percentage_quota_grows_with_the_fleet(self):
        self.hub.apply(tenant("shop", cpu="25%"), workload("web", 6, tenant="shop"))
        web = self.hub.settled("web")
        self.assertEqual(web["pending"], 2)
        self.assertIn("the cpu quota of tenant shop is 4", web["reason"])
        self.join(self.hub, "n3")
        self.hub.until("workload", "web", lambda web: web["ready"] == 6)
        self.assertEqual(self.hub.items("tenants")["shop"]["hard"], {"cpu": "6"})

    def test_what_breaks_a_tenants_rules_is_refused(self):
        ranged = tenant("shop", cpu=4) | {"limitRange": {"max": {"cpu": 2}}}
        self.hub.apply(ranged, workload("web", 1, tenant="shop"))
        for fields, words in [
            ({"tenant": "shpo"}, "there is no tenant"),
            ({"requests": {}}, "must request some"),
            ({"requests": {"cpu": 3}}, "above the maximum"),
            ({"priority": 1}, "maxPriority"),
        ]:
            result = self.hub.try_apply(workload("other", 1, tenant="shop") | fields)
            self.assert_refused(result, 2, words)
        self.assert_refused(self.hub.allot("delete", "tenant", "shop"), 2, "still has workloads")
        self.assertEqual(self.hub.items("workloads").keys(), {"web"})

    def test_a_tenants_credentials_reach_only_its_workloads(self):
        self.hub.apply(tenant("shop", cpu=4), tenant("bank", cpu=4))
        self.hub.apply(workload("vault", 1, tenant="bank"), workload("plain", 1))
        text = self.hub.do("context", "create", "--tenant", "shop")
        shop = Client(write(self.folder / "shop.conf", text))
        shop.apply(workload("web", 1))
        self.assertEqual(shop.items("workloads").keys(), {"web"})
        self.assertEqual(shop.items("tenants").keys(), {"shop"})
        self.assertEqual(shop.items("tenants")["shop"]["used"]["cpu"], "1")
        for result in [
            shop.try_apply(workload("vault", 0)),
            shop.try_apply(workload("plain", 0)),
            shop.try_apply(workload("new", 1, tenant="bank")),
            shop.try_apply(workload("new", 1, user="root", command=["/bin/true"])),
            shop.try_apply(tenant("shop", cpu=99)),
            shop.try_apply(config("all", {"reserved": {"cpu": 1}})),
            shop.allot("scale", "vault", "--replicas", 0),
            shop.allot("delete", "workload", "vault"),
            shop.allot("describe", "workload", "vault"),
            shop.allot("get", "workload", "vault", "--watch"),
            shop.allot("get", "nodes"),
            shop.allot("drain", "n1"),
            shop.allot("rebalance"),
            shop.allot("token", "create"),
            shop.allot("context", "create", "--tenant", "bank"),
        ]:
            self.assertIn(result.code, (1, 2), result)
        replicas = {name: one["replicas"] for name, one in self.hub.items("workloads").items()}
        self.assertEqual(replicas, {"plain": 1, "vault": 1, "web": 1})
        self.hub.do("context", "revoke", *self.hub.items("contexts"))
        self.assert_refused(shop.allot("get", "workloads"), 1, "revoked")

    def test_a_source_with_an_unknown_certificate_is_refused(self):
        self.hub.apply({"kind": "QuotaSource", "name": "q", "url": f"https://{self.hub.address}/"})
        self.hub.until("quotasource", "q", lambda one: "certificate" in one["message"])

    def test_quotas_follow_a_source_and_are_kept_while_it_fails(self):
        state = {
            "reply": lambda: (200, '{"shop": {"hard": {"cpu": 2, "mem": 2048}}}', ("ETag", '"a"'))
        }
        request_headers = []

        def answer(request):
            request_headers.append(dict(request.headers))
            return state["reply"]()

        def assert_quota_kept(reply, words):
            state["reply"] = reply
            source = self.hub.until("quotasource", "billing", lambda one: words in one["message"])
            self.assertEqual(
                self.hub.items("tenants")["shop"]["hard"], {"cpu": "2", "memory": "2Gi"}
            )
            return source["failingSince"]

        requests = {"cpu": 1, "memory": "1Mi"}
        self.hub.apply(tenant("shop", cpu=1), workload("web", 3, tenant="shop", requests=requests))
        with serving(answer) as address:
            source = {"kind": "QuotaSource", "name": "billing", "url": f"http://{address}/q"}
            token = str(write(self.folder / "bearer", "s3cret\n"))
            self.hub.apply(source | {"interval": "1s", "memoryUnit": "Mi", "tokenFile": token})
            self.hub.until("workload", "web", lambda web: web["ready"] == 2)
            half_good = '{"shop": {"hard": {"cpu": 9}}, "bank": {"hard": {"cpu": "lots"}}}'
            since = {
                assert_quota_kept(lambda: (503, ""), "503"),
                assert_quota_kept(lambda: (200, '{"shop": {"hard": {"cpu": 9'), "not one whole"),
                assert_quota_kept(lambda: (200, half_good), "lots"),
                assert_quota_kept(lambda: (200, "[" + " " * (9 << 20) + "]"), "limit"),
                assert_quota_kept(lambda: time.sleep(15) or (200, "{}"), "Timeout"),
            }
            self.assertEqual(len(since - {""}), 1)
            self.assertEqual(request_headers[-1]["Authorization"], "Bearer s3cret")
            self.assertEqual(request_headers[-1]["If-None-Match"], '"a"')
            state["reply"] = lambda: (304, "")
            self.hub.until("quotasource", "billing", lambda one: one["state"] == "Current")
            state["reply"] = lambda: (200, json.dumps([{"name": "bank", "hard": {"cpu": 1}}]))
            self.hub.until("quotasource", "billing", lambda _: "bank" in self.hub.items("tenants"))

            # An unchanged reply counts again once its tenant has been deleted.
            fresh = 200, '{"bank": {"hard": {"cpu": 3}}}', ("ETag", '"b"')
            state["reply"] = lambda: (304, "") if "If-None-Match" in request_headers[-1] else fresh
            self.hub.until("tenant", "bank", lambda bank: bank["hard"] == {"cpu": "3"})
            self.hub.do("delete", "tenant", "bank")
            self.hub.apply(tenant("bank"))
            self.hub.until("tenant", "bank", lambda bank: bank["hard"] == {"cpu": "3"})
            self.assertIn("follows the QuotaSource", self.hub.apply(tenant("bank", cpu=9)))
        since = assert_quota_kept(None, "onnect")
        time.sleep(1.5)
        self.hub.stop()
        self.hub.start()
        self.assertEqual(assert_quota_kept(None, "onnect"), since)
