"""allotd as a process: starting, reloading, stopping, and its stored state."""

import json
import shutil
import subprocess
from pathlib import Path

from tests.harness.agent import WithFolder, write
from tests.harness.processes import BIN, TOP, allot, condition, eventually, holds, run


class Daemon(WithFolder):
    def test_status_matches_explain(self):
        agent = self.agent("--reserved", "memory=1Gi")
        status = agent.allot("status", "-o", "json").json()
        explained = allot("explain", "-o", "json", *agent.command[1:]).json()
        self.assertEqual(status["shares"], explained["shares"])
        self.assertTrue(holds(status, "Ready"))
        self.assertEqual(condition(status, "Enforced")["reason"], "ReportOnly")
        for command in "ps", "events":
            self.assertEqual(agent.allot(command, "-o", "json").json(), {"items": []})
        self.assertIn("starts none", agent.allot("run", "true").err)

    def test_a_second_agent_is_refused_and_a_dead_one_is_not_ready(self):
        agent = self.agent()
        self.assertIn("another allotd", run(*agent.command).err)
        agent.crash()
        result = agent.allot("status", "-o", "json")
        self.assertEqual(result.code, 1)
        self.assertFalse(holds(json.loads(result.out), "Ready"))
        self.assertEqual(agent.start().allot("status").code, 0)

    def test_watch_shows_each_change(self):
        agent = self.agent()
        words = [BIN / "allot", "status", "--watch", "-o", "json", "--run-dir", agent.run_dir]
        watch = self.enterContext(subprocess.Popen(words, stdout=subprocess.PIPE))
        self.addCleanup(watch.kill)
        figures = (json.loads(line)["allocatable"]["cpu"] for line in watch.stdout)
        self.assertEqual(next(figures), "7820m")
        agent.reload("reserved: {cpu: 3}")
        self.assertIn("5", figures)

    def test_lower_capacity_clamps_allocatable_and_does_not_prevent_a_restart(self):
        agent = self.agent("--allocatable", "memory=12Gi")
        write(self.root / "proc/meminfo", "MemTotal: 8388608 kB\n")
        agent.await_allocatable("memory", "8Gi")
        self.assertEqual(agent.allot("set", "--allocatable", "cpu=1").code, 0)
        agent.stop()
        agent.start().await_condition("SettingsValid", "CapacityFell")
        agent.stop()
        self.assertEqual(run(*agent.command, "--allocatable", "memory=11Gi").code, 2)

    def test_the_node_is_not_ready_while_meminfo_is_unreadable(self):
        agent = self.agent()
        write(self.root / "proc/meminfo", "garbage")
        self.assertEqual(agent.allot("status").code, 1)
        self.assertEqual(agent.status()["capacity"]["memory"], "16Gi")
        write(self.root / "proc/meminfo", "MemTotal: 4194304 kB\n")
        agent.await_condition("Ready", "")

    def test_admit_and_release_follow_a_changing_sandbox_limit(self):
        write(self.root / "proc/self/mountinfo", "1 0 0:1 / /sys/fs/cgroup rw - cgroup2 none rw\n")
        limit = write(self.root / "sys/fs/cgroup/memory.max", str(1124 << 20))
        agent = self.agent()
        example = [TOP / "examples/outer_agent.py", "--run-dir", agent.run_dir]
        self.assertEqual(run(*example, "admit", "a", "memory=1Gi").code, 0)
        self.assertEqual(run(*example, "admit", "a", "memory=1Gi").code, 0)
        agent.crash()
        agent.start()
        self.assertIn(
            "RESOURCE_EXHAUSTED: no room for b", run(*example, "admit", "b", "memory=1Mi").err
        )
        self.assertIn("INVALID_ARGUMENT", run(*example, "admit", "b", "memory=1m").err)

        write(limit, str(612 << 20))
        self.assertTrue(holds(agent.allot("status", "-o", "json").json(), "Overcommitted"))
        self.assertEqual(run(*example, "release", "a").code, 0)
        self.assertEqual(run(*example, "admit", "b", "memory=512Mi").code, 0)
        self.assertEqual(agent.allot("stop", "b").code, 0)
        self.assertEqual(agent.allot("ps", "-o", "json").json()["items"], [])

        lending = self.enterContext(
            subprocess.Popen(
                [*example, "lend", "--ttl", "2", "cpu=1"], stdout=subprocess.PIPE, text=True
            )
        )
        self.addCleanup(lending.kill)
        self.assertTrue(any("cpu=1 " in line for line in lending.stdout))
        lending.kill()
        agent.await_allocatable("cpu", "8")


class StoredState(WithFolder):
    def test_state_in_format_1_is_read_completely(self):
        agent = self.agent(start=False)
        shutil.copytree(Path(__file__).parent / "format-1", agent.state_dir)
        agent.start()
        self.assertEqual(agent.status()["allocatable"]["memory"], "3Gi")
        self.assertIn("Evicted leak", agent.allot("events").out)
        self.assertIn("watched for 30m", agent.allot("recommend").out)

    def test_a_newer_format_is_refused_and_a_damaged_file_is_kept(self):
        agent = self.agent(start=False)
        newer = write(agent.state_dir / "settings.json", '{"formatVersion": 2}')
        self.assertIn("has format 2", run(*agent.command).err)
        self.assertEqual(newer.read_text(), '{"formatVersion": 2}')
        write(newer, "{tor")
        agent.start()
        self.assertEqual((agent.state_dir / "settings.json.damaged").read_text(), "{tor")

    def test_a_recommendation_is_a_valid_drop_in(self):
        agent = self.agent(start=False)
        periods = [
            {"start": 1800 * n, "seconds": 1800, "millicores": 400, "memoryBytes": n << 24}
            for n in range(65)
        ]
        write(
            agent.state_dir / "history.json",
            json.dumps({"formatVersion": 1, "history": {"periods": periods}}),
        )
        write(self.root / "proc/meminfo", "MemTotal: 16777216 kB\nMemAvailable: 16777216 kB\n")
        drop_in = agent.start().allot("recommend").out
        self.assertRegex(drop_in, "memory +1Gi +▁.*█")
        agent.reload(drop_in)
        agent.await_allocatable("cpu", "7500m")
        eventually(
            lambda: agent.status()["shares"]["memory"]["deductions"][0]["amount"] == "1280Mi"
        )
