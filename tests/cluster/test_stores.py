import itertools
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor

from tests.harness.agent import write
from tests.harness.etcd import Etcd
from tests.harness.hub import Client, WithFleet, config, decisions, workload
from tests.harness.processes import BIN, eventually, holds, run


def copy_state(action, path, *flags):
    return run(BIN / "allot-hub", action, path, *flags)


class OneHub(WithFleet):
    def test_an_acknowledged_write_survives_a_kill(self):
        hub = self.start_hub()
        acknowledged = []

        def keep_applying(prefix):
            for n in itertools.count():
                if hub.try_apply(workload(f"{prefix}{n}", 1)).code != 0:
                    return
                acknowledged.append(f"{prefix}{n}")

        with ThreadPoolExecutor(4) as pool:
            pool.map(keep_applying, "abcd")
            eventually(lambda: len(acknowledged) > 20)
            hub.crash()
        self.assertLessEqual(set(acknowledged), hub.start().items("workloads").keys())

    def test_a_node_follows_a_hub_that_was_restored(self):
        hub = self.start_hub()
        agent = self.join(hub, "n1")
        backup = self.folder / "backup"
        for cpu in 1, 2, 3:
            hub.apply(config("all", {"reserved": {"cpu": cpu}}))
            hub.rolled_out("all")
            if cpu == 1:
                self.assertEqual(copy_state("backup", backup, "--data-dir", hub.folder).code, 0)
        self.assertEqual(backup.stat().st_mode & 0o077, 0)
        restore = "restore", backup, "--data-dir", hub.folder
        self.assert_refused(copy_state(*restore, "--force"), 1, "a hub is running")
        hub.stop()
        self.assert_refused(copy_state(*restore), 1, "--force")
        cut = write(self.folder / "cut", backup.read_bytes()[:-40])
        self.assert_refused(copy_state("restore", cut, *restore[2:], "--force"), 2, "cut short")
        self.assertEqual(copy_state(*restore, "--force").code, 0)
        hub.start()
        agent.await_allocatable("cpu", "7")

    def test_a_second_hub_and_a_newer_format_are_refused(self):
        hub = self.start_hub()
        self.assert_refused(run(*hub.command), 1, "another hub")
        hub.stop()
        with sqlite3.connect(hub.folder / "hub.db") as database:
            database.execute("UPDATE records SET value = '2' WHERE key = 'format'")
        self.assert_refused(run(*hub.command), 1, "has format 2")


class SharedState(WithFleet):
    def test_sqlite_and_etcd_pass_the_same_store_tests(self):
        with Etcd(self.folder, 1) as etcd:
            result = run(BIN / "store_tests", *etcd.urls)
        self.assertEqual(result.code, 0, result.out)

    def test_a_rollout_survives_killing_the_hub_leader_and_the_etcd_leader(self):
        etcd = self.enterContext(Etcd(self.folder, 3))
        first, second = (self.start_hub(*etcd.flags, name=name) for name in ("first", "second"))
        self.assertTrue(first.leads() and second.stands_by())
        both = f"{second.address},{first.address}"
        agents = [self.join(second, f"n{n}", address=both) for n in range(4)]
        admin = Client(first.context, "--hub", both)
        admin.apply(workload("web", 4))
        placed, member = decisions(admin.settled("web")), eventually(etcd.leader)
        admin.apply(config("all", {"reserved": {"cpu": 1}}, rollout={"soak": "6s"}))
        admin.until("config", "all", lambda one: one["updated"] == 1)
        member.kill()
        first.crash()
        self.assertEqual(member.wait(60), -signal.SIGKILL)
        self.assertEqual([one.status()["allocatable"]["cpu"] for one in agents].count("7"), 1)

        admin.until("config", "all", lambda one: (one["state"], one["updated"]) == ("Complete", 4))
        self.assertEqual({one.status()["allocatable"]["cpu"] for one in agents}, {"7"})
        self.assertEqual(decisions(admin.settled("web")), placed)
        self.assertTrue(first.start().stands_by())

    def test_a_paused_leader_redirects_to_the_new_leader(self):
        etcd = self.enterContext(Etcd(self.folder, 1))
        first, second = (self.start_hub(*etcd.flags, name=name) for name in ("first", "second"))
        first.process.send_signal(signal.SIGSTOP)
        eventually(second.leads)
        second.apply(workload("new", 1))
        first.process.send_signal(signal.SIGCONT)
        first.apply(workload("later", 1))
        self.assertEqual(second.items("workloads").keys(), {"new", "later"})

    def test_a_fleet_moves_to_etcd_over_tls_and_back(self):
        etcd = self.enterContext(Etcd(self.folder, 1, tls=True))
        hub = self.start_hub()
        self.join(hub, "n1")
        backup, in_sqlite = self.folder / "backup", list(hub.command)
        for name, source, target in [
            ("one", ["--data-dir", hub.folder], etcd.flags),
            ("two", etcd.flags, ["--data-dir", hub.folder]),
        ]:
            hub.apply(workload(name, 1))
            hub.stop()
            self.assertEqual(copy_state("backup", backup, *source).code, 0)
            self.assertEqual(copy_state("restore", backup, *target, "--force").code, 0)
            hub.command = in_sqlite + target
            hub.start().until("node", "n1", lambda node: holds(node, "Ready"))
            self.assertEqual(hub.settled(name)["ready"], 1)
        self.assertEqual(hub.items("workloads").keys(), {"one", "two"})
        self.assertEqual(copy_state("backup", backup, *etcd.flags[:2]).code, 1)
