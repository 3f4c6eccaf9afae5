"""A real allot-hub on loopback, with real agents that only report."""

import json
import signal
import subprocess

from tests.harness.agent import MACHINE, Agent, WithFolder, write
from tests.harness.processes import BIN, allot, condition, eventually, free_port, holds


def workload(name, replicas, **fields):
    spec = {"kind": "Workload", "name": name, "replicas": replicas, "requests": {"cpu": 1}}
    return spec | fields


def config(name, settings, **fields):
    spec = {"kind": "NodeConfig", "name": name, "settings": settings, "rollout": {"soak": "300ms"}}
    return spec | fields


def documents(*specs):
    return "\n---\n".join(spec if isinstance(spec, str) else json.dumps(spec) for spec in specs)


def decisions(status):
    return {one["node"]: one["replicas"] for one in status["decisions"]}


class Client:
    """`allot` with one context."""

    def __init__(self, context, *flags):
        self.context, self.flags = context, flags

    def allot(self, command, *words, **options):
        return allot(command, "--context", self.context, *self.flags, *words, **options)

    def do(self, *words, **options):
        result = self.allot(*words, **options)
        assert result.code == 0, result
        return result.out

    def try_apply(self, *specs, flags=()):
        return self.allot("apply", "-f", "-", *flags, input=documents(*specs))

    def apply(self, *specs, flags=()):
        return self.do("apply", "-f", "-", *flags, input=documents(*specs))

    def items(self, kind):
        return {one["name"]: one for one in self.allot("get", kind, "-o", "json").json()["items"]}

    def until(self, kind, name, test):
        try:
            return eventually(lambda: test(item := self.items(kind)[name]) and item)
        except AssertionError:
            raise AssertionError(json.dumps(self.items(kind)[name], indent=1)) from None

    def settled(self, name):
        return self.until("workloads", name, lambda one: one["state"] in ("Complete", "Pending"))

    def rolled_out(self, name):
        return self.until("configs", name, lambda one: one["state"] in ("Complete", "Halted"))


class Hub(Client):
    def __init__(self, folder, flags=()):
        super().__init__(folder / "admin.conf")
        self.folder, self.log = folder, folder.with_suffix(".log")
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.command = [BIN / "allot-hub", "--data-dir", folder, "--listen", self.address, *flags]
        self.process = None

    def start(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(self.command, stderr=log)
        eventually(lambda: self.leads() or self.stands_by() or self.process.poll())
        assert self.process.poll() is None, self.log.read_text()
        return self

    def leads(self):
        return "leading, on" in self.log.read_text()

    def stands_by(self):
        return "standing by" in self.log.read_text()

    def stop(self, how=signal.SIGTERM):
        if self.process:
            self.process.send_signal(how)
            return self.process.wait(60)

    def crash(self):
        """Kills the process, and checks that it was still running until then."""
        assert self.stop(signal.SIGKILL) == -signal.SIGKILL, self.log.read_text()

    def token(self, *flags):
        return self.do("token", "create", *flags).strip()


class WithFleet(WithFolder):
    def start_hub(self, *flags, name="hub"):
        hub = Hub(self.folder / name, ("--heartbeat", "3s", *flags))
        self.addCleanup(hub.stop, signal.SIGKILL)
        return hub.start()

    def machine(self, name, *flags, folder=None):
        """An agent with 8 cpus and 16Gi, of which only the eviction threshold is held back."""
        home = self.folder / (folder or name)
        for path, text in MACHINE.items():
            write(home / "root" / path, text)
        agent = Agent(home, ("--node-name", name, "--preset", "none", *flags))
        self.addCleanup(agent.stop, signal.SIGKILL)
        return agent.start()

    def try_join(self, agent, address, token):
        return agent.allot("join", address, "--token-file", write(self.folder / "token", token))

    def join(self, hub, name, *flags, address=None):
        agent = self.machine(name, *flags)
        result = self.try_join(agent, address or hub.address, hub.token())
        self.assertEqual(result.code, 0, result)
        self.assertTrue(holds(hub.items("nodes")[name], "Ready"))
        return agent

    def assert_refused(self, result, code, words):
        self.assertEqual(result.code, code, result)
        self.assertIn(words, result.err)


def readiness(node):
    return condition(node, "Ready")["reason"] if not holds(node, "Ready") else "Ready"
