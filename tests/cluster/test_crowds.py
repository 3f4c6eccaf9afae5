import contextlib
import os
import resource
import signal
import socket

from tests.harness.hub import WithFleet, config, workload
from tests.harness.processes import eventually
from tests.harness.swarm import Swarm


class Crowds(WithFleet):
    def test_nodes_that_flood_or_stall_do_not_block_other_nodes(self):
        hub = self.start_hub("--heartbeat", "10s")
        agent = self.join(hub, "real")
        swarm = self.enterContext(Swarm(hub, 20, "flood"))
        swarm.until("connected", 19)
        hub.until("node", "n00000", lambda node: node["allocatable"])
        hub.apply(config("one", {"reserved": {"cpu": 1}}, nodeNames=["real"]))
        agent.await_allocatable("cpu", "7")

        # Far more is sent to the stalled ones than their connections hold.
        swarm.send_signal(signal.SIGSTOP)
        large = {
            "requests": {},
            "environment": {"A": "x" * 15_000},
            "distribution": {"policy": "replicate"},
        }
        for round in range(10):
            hub.apply(*(workload(f"w{round}-{n}", 1, **large) for n in range(20)))
        hub.apply(config("one", {"reserved": {"cpu": 2}}, nodeNames=["real"]))
        agent.await_allocatable("cpu", "6")
        self.assertEqual(swarm.count("replicas"), 0, "the nodes did not stall")
        swarm.send_signal(signal.SIGCONT)
        swarm.until("replicas", 19 * 200, seconds=90)

    def test_a_hub_and_an_agent_answer_again_after_running_out_of_descriptors(self):
        hub = self.start_hub()
        agent = self.join(hub, "n1")
        (path,) = agent.run_dir.glob("*.sock")
        for process, family, address in [
            (hub.process, socket.AF_INET, ("127.0.0.1", hub.port)),
            (agent.process, socket.AF_UNIX, str(path)),
        ]:
            resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (64, 64))
            with contextlib.ExitStack() as crowd:
                for _ in range(100):
                    crowd.enter_context(socket.socket(family)).connect(address)
                eventually(lambda: len(os.listdir(f"/proc/{process.pid}/fd")) >= 64)
        eventually(lambda: agent.allot("set", "--allocatable", "cpu=3").code == 0)
        hub.until("node", "n1", lambda node: node["allocatable"]["cpu"] == "3")
