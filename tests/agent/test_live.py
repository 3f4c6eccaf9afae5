"""Changing allocatable while the agent runs: by `allot set`, a watched file or a Mesos agent."""

import json
import os
import socket
import subprocess

from tests.harness.agent import WithFolder, write
from tests.harness.processes import eventually
from tests.harness.web import serving


class Set(WithFolder):
    def test_an_override_is_reported_at_once_survives_a_crash_and_outranks_the_config(self):
        agent = self.agent()
        self.assertEqual(agent.allot("set", "--resources", "cpus:0;mem:1024;gpus:0").code, 0)
        shown = agent.status()["allocatable"]
        self.assertEqual((shown["cpu"], shown["memory"], len(shown)), ("0", "1Gi", 4))
        agent.crash()
        agent.start().reload("allocatable: {memory: 2Gi, pid: 7}")
        agent.await_allocatable("pid", "7")
        self.assertEqual(agent.status()["allocatable"]["memory"], "1Gi")
        agent.allot("unset")
        self.assertEqual(agent.status()["allocatable"]["memory"], "2Gi")

    def test_a_bad_override_changes_nothing(self):
        agent = self.agent()
        agent.allot("set", "--allocatable", "cpu=1")
        for words in (
            ["--allocatable", "cpu=2,memory=17Gi"],
            ["--system-reserved", "memory=17Gi"],
            ["--reserved", "example.com/gpu=1"],
            ["--resources", "cpus:2;mem:1Gi"],
            ["--resources", ""],
            ["--allocatable", "cpu=2", "--ttl", "0"],
            ["--allocatable", "cpu=2", "--evict-after", "soon"],
            [],
        ):
            self.assertEqual(agent.allot("set", *words).code, 2, words)
        self.assertEqual(agent.status()["allocatable"]["cpu"], "1")

    def test_an_override_with_a_ttl_expires_even_across_a_restart(self):
        agent = self.agent()
        self.assertIn("cpu=1,", agent.allot("set", "--allocatable", "cpu=1", "--ttl", "3s").out)
        agent.crash()
        agent.start().await_allocatable("cpu", "7820m")

    def test_a_ttl_can_be_renewed_after_capacity_has_fallen(self):
        agent = self.agent()
        agent.allot("set", "--allocatable", "cpu=6", "--ttl", "1h")
        write(self.root / "sys/devices/system/cpu/online", "0-3")
        self.assertEqual(agent.allot("set", "--allocatable", "cpu=6", "--ttl", "2h").code, 0)
        self.assertEqual(agent.status()["allocatable"]["cpu"], "4")

    def test_a_repeated_flag_is_not_summed_and_a_masked_reservation_is_pointed_out(self):
        result = self.agent().allot("set", *["--resources", "cpus:1"] * 2, "--reserved", "cpu=1")
        self.assertIn("cpu=1,", result.out)
        self.assertIn("no effect", result.err)

    def test_a_call_made_before_the_first_report_is_answered_in_full(self):
        with socket.create_server(("127.0.0.1", 0)) as silent:
            url = f"http://127.0.0.1:{silent.getsockname()[1]}/state"
            agent = self.agent("--allocatable-from", url, start=False)
            agent.process = subprocess.Popen(agent.command, stderr=subprocess.DEVNULL)
            eventually((agent.run_dir / "allotd.sock").exists, every=0.01)
            self.assertIn("cpu=1,", agent.allot("set", "--allocatable", "cpu=1").out)

    def test_wait_fails_when_nothing_can_be_enforced(self):
        result = self.agent().allot("set", "--allocatable", "cpu=1", "--wait")
        self.assertEqual(result.code, 1)
        self.assertIn("not enforced", result.err)


class WatchedFile(WithFolder):
    def setUp(self):
        super().setUp()
        self.file = self.folder / "outer/share"

    def test_it_follows_a_file_that_appears_and_reads_none_half_written(self):
        agent = self.agent("--allocatable-from", self.file)
        self.assertIn("since 20", agent.await_condition("SourceFollowed", "Unreachable"))
        write(self.file, "cpus:2;mem:1024")
        agent.await_allocatable("memory", "1Gi")
        with self.file.open("w") as half:
            print("cpu=3,memory=2", end="", file=half, flush=True)
            self.file.open("a").close()
            agent.stop()
            agent.start()
            self.assertEqual(agent.status()["allocatable"]["cpu"], "2")
            print("Gi", file=half)
        agent.await_allocatable("memory", "2Gi")
        agent.await_condition("SourceFollowed", "")

    def test_the_last_good_allocatable_is_kept_for_every_kind_of_bad_file(self):
        write(self.file, "cpu=2")
        agent = self.agent("--allocatable-from", self.file)
        self.assertEqual(agent.status()["allocatable"]["cpu"], "2")
        other, draft = write(self.folder / "other", "cpu=5"), self.folder / "draft"
        for make, words in (
            (lambda: write(draft, ""), "empty"),
            (lambda: write(draft, "root:hunter2:0"), "item 1"),
            (lambda: write(draft, "cpu=1" + " " * 70_000), "64 KiB"),
            (lambda: write(draft, "cpu=9"), "exceeds the capacity"),
            (lambda: draft.symlink_to(other), "symbolic link"),
            (lambda: os.mkfifo(draft), "not a regular file"),
        ):
            make()
            draft.rename(self.file)
            agent.await_condition("SourceFollowed", "Refused", words)
            self.assertEqual(agent.status()["allocatable"]["cpu"], "2")
        self.file.unlink()
        agent.await_condition("SourceFollowed", "Unreachable")
        agent.stop()
        self.assertEqual(agent.start().status()["allocatable"]["cpu"], "2")
        self.assertNotIn("hunter2", agent.log.read_text())
        write(self.file, "cpu=3")
        agent.await_allocatable("cpu", "3")

    def test_a_lower_allocatable_from_the_file_cancels_evict_after(self):
        write(self.file, "memory=2Gi")
        agent = self.agent("--allocatable-from", self.file)
        agent.allot("set", "--allocatable", "cpu=2", "--evict-after", "1h")
        stored = agent.state_dir / "settings.json"
        self.assertIn("evictAt", stored.read_text())
        write(self.file, "memory=1Gi")
        eventually(lambda: "evictAt" not in stored.read_text())

    def test_it_follows_the_path_when_a_parent_folder_is_replaced(self):
        file = write(self.folder / "a/b/share", "cpu=1")
        agent = self.agent("--allocatable-from", file)
        (self.folder / "a").rename(self.folder / "old")
        write(file, "cpu=2")
        agent.await_allocatable("cpu", "2")

    def test_a_symbolic_link_in_the_path_is_refused(self):
        write(self.folder / "real/share", "cpu=2")
        self.file.parent.symlink_to(self.folder / "real")
        agent = self.agent("--allocatable-from", self.file)
        agent.await_condition("SourceFollowed", "Refused", "symbolic link")


class MesosAgent(WithFolder):
    def test_state_is_polled_and_bad_replies_change_nothing(self):
        def state(cpus):
            return 200, json.dumps(
                {"resources": {"cpus": cpus, "mem": 512, "gpus": 0, "ports": "[1-2]"}}
            )

        answers = [state(2)]
        with serving(lambda _: answers[-1]) as address:
            agent = self.agent("--allocatable-from", f"http://me:hunter2@{address}/state")
            agent.await_allocatable("cpu", "2")
            for answer, reason, words in (
                ((503, ""), "Unreachable", "503"),
                ((200, "<html>"), "Refused", "not the JSON"),
                ((200, " " * (17 << 20)), "Refused", "16 MiB"),
                (state(99), "Refused", "exceeds"),
            ):
                answers.append(answer)
                agent.await_condition("SourceFollowed", reason, words)
                self.assertEqual(agent.status()["allocatable"]["cpu"], "2")
            answers.append(state(3))
            agent.await_allocatable("cpu", "3")
        self.assertIn("last good", agent.await_condition("SourceFollowed", "Unreachable"))
        self.assertNotIn("hunter2", agent.log.read_text() + json.dumps(agent.status()))
        agent.reload("")
        eventually(lambda: "reloaded" in agent.log.read_text())
        self.assertEqual(agent.status()["allocatable"]["cpu"], "3")
