import signal

from tests.harness.hub import WithFleet, config, workload
from tests.harness.swarm import Swarm


class Crowds(WithFleet):
    def test_nodes_that_flood_or_stall_hold_nobody_up(self):
        hub = self.start_hub("--heartbeat", "10s")
        agent = self.join(hub, "real")
        swarm = self.enterContext(Swarm(hub, 20, "flood"))
        swarm.until("connected", 19)
        hub.until("node", "n00000", lambda node: node["allocatable"])
        hub.apply(config("one", {"reserved": {"cpu": 1}}, nodeNames=["real"]))
        agent.await_allocatable("cpu", "7")

        # Far more is sent to the stalled ones than their connections hold.
        swarm.process.send_signal(signal.SIGSTOP)
        large = {
            "requests": {},
            "environment": {"A": "x" * 15_000},
            "distribution": {"policy": "replicate"},
        }
        for round in range(10):
            hub.apply(*(workload(f"w{round}-{n}", 1, **large) for n in range(20)))
        hub.apply(config("one", {"reserved": {"cpu": 2}}, nodeNames=["real"]))
        agent.await_allocatable("cpu", "6")
        swarm.process.send_signal(signal.SIGCONT)
        swarm.until("replicas", 19 * 200, seconds=90)
