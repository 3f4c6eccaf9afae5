import grpc

from examples.outer_agent import call
from tests.campaign.limit_case import KiB, LimitCase, numbered, padded
from tests.harness.agent import write
from tests.harness.calls import agent_api, to_agent
from tests.harness.processes import MiB, allot
from tests.harness.web import serving


class SettingsFiles(LimitCase):
    def explain(self, text):
        file = write(self.folder / "file.yaml", text)
        return allot("explain", "--capacity", "cpu=8", "--config", file)

    def unread(self, value):
        return self.explain(f"kind: Other\nvalue: {value}\n---\nmaxPods: 1")

    def test_size(self):
        attempt = lambda size: self.explain(padded("maxPods: 1", size))
        self.assert_limit(attempt, 256 * KiB, [256 * KiB + 1, 200 * MiB], "256 KiB")

    def test_nesting(self):
        attempt = lambda levels: self.unread("[" * (levels - 1) + "]" * (levels - 1))
        self.assert_limit(attempt, 32, [33, 100_000], "32 levels")

    def test_values(self):
        attempt = lambda count: self.unread("[" + "a," * count + "]")
        self.assert_limit(attempt, 19_990, [20_000, 120_000], "20000 values")

    def test_text_behind_aliases(self):
        attempt = lambda count: self.unread(f"[&a {'x' * 10 * KiB}{', *a' * (count - 1)}]")
        self.assert_limit(attempt, 102, [103, 15_000], "1024 KiB")

    def test_aliases_of_aliases(self):
        def attempt(levels):
            doubled = (f"&a{n + 1} [*a{n}, *a{n}]" for n in range(levels))
            return self.unread(f"[&a0 x, {', '.join(doubled)}]")

        self.assert_limit(attempt, 12, [13, 1000], "20000 values")


class OuterAgents(LimitCase):
    def test_a_watched_file(self):
        file = write(self.folder / "share", padded("cpu=1", 64 * KiB))
        agent = self.agent("--allocatable-from", file)
        many = lambda cpus, count: ",".join([f"cpu={cpus}", *numbered("a.b/r{}=1", count - 1)])
        for cpus, (inside, outside, words) in enumerate(
            [
                (padded("cpu=1", 64 * KiB), padded("cpu=7", 64 * KiB + 1), "64 KiB"),
                (padded("cpu=2", 64 * KiB), padded("cpu=7", 200 * MiB), "64 KiB"),
                (many(3, 64), many(7, 65), "64 resources"),
                (many(4, 64), many(7, 5000), "64 resources"),
            ],
            start=1,
        ):
            write(file, inside)
            agent.await_allocatable("cpu", str(cpus))
            with self.soon():
                write(file, outside)
                agent.await_condition("SourceFollowed", "Refused", words)
            self.assertEqual(agent.status()["allocatable"]["cpu"], str(cpus))

    def test_a_mesos_state(self):
        def state(cpus, rest):
            return f'{{"resources": {{"cpus": {cpus}}}, "frameworks": {rest}}}'

        replies = [state(1, 0)]
        with serving(lambda _: (200, replies[-1])) as address:
            agent = self.agent("--allocatable-from", f"http://{address}/state")
            for cpus, outside, words in [
                (2, padded(state(7, 0), 16 * MiB + 1), "16 MiB"),
                (3, padded(state(7, 0), 200 * MiB), "16 MiB"),
                (4, state("[" * 8_000_000 + "]" * 8_000_000, 0), "not the JSON"),
            ]:
                replies.append(padded(state(cpus, "[" + "{}," * 5_000_000 + "0]"), 16 * MiB))
                agent.await_allocatable("cpu", str(cpus))
                with self.soon():
                    replies.append(outside)
                    agent.await_condition("SourceFollowed", "Refused", words)

    def test_admitted_workloads(self):
        agent = self.agent()
        channel = self.enterContext(to_agent(agent.run_dir / "allotd.sock"))
        for number, name in enumerate(numbered("w{}", 3000)):
            request = agent_api.AdmitRequest(name=name, requests={"cpu": "1m"}).SerializeToString()
            if number < 1000:
                call(channel, "Admit", request)
            else:
                self.assertRaisesRegex(
                    grpc.RpcError, "1000 bookings", call, channel, "Admit", request
                )
        self.assertEqual(len(agent.allot("ps", "-o", "json").json()["items"]), 1000)

    def test_watchers(self):
        socket = self.agent().run_dir / "allotd.sock"
        self.assert_most_streams(
            lambda: to_agent(socket), "/allot.v1.Agent/WatchStatus", bytes, 256
        )
