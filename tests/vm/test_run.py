"""Admission, and `allot run` as a stand-in for the command itself."""

import shlex
import signal
import time

from tests.harness.processes import MiB, eventually
from tests.vm.node import VmTestCase


class Run(VmTestCase):
    settings = "allocatable: {cpu: 2, memory: 500Mi, example.com/gpu: 1}\n"

    def names(self):
        return [item["name"] for item in self.node.shell("allot ps -o json").json()["items"]]

    def assert_nothing_left(self):
        eventually(lambda: self.names() == [])
        eventually(lambda: "allot-run" not in self.node.shell("ls /run/systemd/transient").out)
        eventually(lambda: self.node.shell("ls /var/lib/allot/scratch", check=False).out == "")

    def test_a_foreground_run_passes_on_stdio_arguments_and_the_exit_code(self):
        script = 'read line; printf "%s|" "$line" "$PWD" "$MARK" "$@"; echo oops >&2; exit 7'
        result = self.node.shell(
            f"cd /var; echo in | MARK=m allot run sh -c '{script}' sh '$HOME' %h '' --name",
            check=False,
        )
        self.assertEqual(result, (7, "in|/var|m|$HOME|%h||--name|", "oops\n"))
        self.assert_nothing_left()

    def test_a_service_keeps_its_arguments_and_its_limits_across_a_daemon_reload(self):
        node, words = self.node, ["$HOME", "${HOME}", "$$", "a$", "%h", ";", "", "'\\ \n"]
        script = 'printf "%s|" "$@" >/tmp/words; exec hog hold 20'
        command = shlex.join(["sh", "-c", script, "sh", *words])
        node.shell(f"allot run --detach --name job --limit memory=50Mi -- {command}")
        job = node.await_usage("allot.slice/allot-run-job.service", 20)
        self.assertEqual(node.read("/tmp/words"), "|".join([*words, ""]))
        node.shell("systemctl daemon-reload; systemd-run --wait --slice allot.slice true")
        self.assertEqual(node.shell("systemctl show -P LoadState allot-run-job").out, "loaded\n")
        self.assertEqual(node.kernel("memory.max", job), 50 * MiB)

    def test_a_kill_at_the_commands_own_limit_is_explained(self):
        self.kernel_may_kill = True
        result = self.node.shell("allot run --limit memory=20Mi hog leak 0", check=False)
        self.assertIn("its own memory limit, 20Mi", result.err)
        result = self.node.shell(
            "allot run --limit memory=50Mi -- sh -c 'hog hold 200; sleep 5'", check=False
        )
        self.assertRegex(result.err, "the kernel killed 1 process of .*own memory limit, 50Mi")
        result = self.node.shell("allot run --limit memory=50Mi sh -c 'kill $$'", check=False)
        self.assertNotIn("memory", result.err)

    def test_a_foreground_run_has_the_terminal_and_gets_signals(self):
        self.node.write(
            "/tmp/terminal.py",
            """import os, pty, signal
for interrupt in lambda: os.write(terminal, b"\\3"), lambda: os.kill(pid, signal.SIGTERM):
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvp("allot", ["allot", "run", "sh", "-c", "test -t 0 && echo on && exec hog"])
    assert b"on" in os.read(terminal, 99)
    interrupt()
    print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
""",
        )
        self.assertEqual(self.node.shell("python3 /tmp/terminal.py").out.split(), ["-2", "-15"])

    def test_a_service_gets_its_arguments_untouched_and_its_user(self):
        script = (
            'printf "%s|" "$(id -un)" "$A" "$@" >$ALLOT_SCRATCH/said; cp $ALLOT_SCRATCH/said /tmp'
        )
        self.node.shell(
            f"cd /; allot run -d --uid tester --env A=%n -- sh -c '{script}' sh '$HOME' %h ';' 'a b'"
        )
        eventually(lambda: self.node.read("/tmp/said") == "tester|%n|$HOME|%h|;|a b|")
        self.assertEqual(self.node.shell("allot run --uid tester id -un").out, "tester\n")
        self.assert_nothing_left()

    def test_requests_and_limits_reach_the_kernel(self):
        node = self.node
        job = node.start(
            "job", "hold 1", "--request cpu=500m,memory=100Mi --limit cpu=1,memory=200Mi,pid=9"
        )
        shown = [
            node.kernel(name, job)
            for name in "cpu.weight cpu.max memory.low memory.max pids.max".split()
        ]
        self.assertEqual(shown, [50, "100000 100000", 100 * MiB, 200 * MiB, 9])
        self.assertEqual(
            node.read(f"/proc/{node.kernel('cgroup.procs', job)}/oom_score_adj"), "800\n"
        )
        self.assertEqual(node.shell("allot run cat /proc/self/oom_score_adj").out, "1000\n")
        node.await_kernel("memory.low", 100 * MiB)
        node.shell("allot stop job")
        self.assert_nothing_left()

    def test_no_room_exits_75_and_says_what_is_short(self):
        self.node.start("first", "hold 1", "--request memory=200Mi,example.com/gpu=1")
        self.node.service("other", "hold 1", "-p MemoryLow=200M")
        for request, words in ("memory=150Mi", "memory is short by 50Mi"), (
            "example.com/gpu=1",
            "gpu is short by 1",
        ):
            result = self.node.shell(f"allot run --request {request} true", check=False)
            self.assertEqual(result.code, 75)
            self.assertIn(words, result.err)
        self.node.shell("allot run --request memory=100Mi true")

    def test_a_queued_workload_starts_when_room_appears_even_across_a_crash(self):
        node = self.node
        node.start("first", "hold 1", "--request memory=400Mi")
        node.shell("allot run --wait-for-room --request memory=400Mi touch /tmp/ran 2>/tmp/waits &")
        eventually(lambda: "short by 300Mi" in (node.read("/tmp/waits") or ""))
        node.shell("systemctl stop allotd")
        self.assertEqual(node.shell("systemctl show -P Result allotd").out, "success\n")
        node.shell("systemctl start allotd")
        crashed = node.agent()
        node.kill(crashed, signal.SIGKILL)
        eventually(lambda: node.agent() != crashed)
        eventually(lambda: node.shell("allot ps", check=False).code == 0)
        self.assertEqual(self.names(), ["first"])
        self.assertFalse(node.exists("/tmp/ran"))
        node.shell("allot stop first")
        eventually(lambda: node.exists("/tmp/ran"))

    def test_bad_input_leaves_nothing_behind(self):
        self.node.start("taken", "hold 1")
        self.node.write("/tmp/broken", "#!/no/such/shell\n")
        self.node.shell("chmod +x /tmp/broken")
        for words, code, message in (
            ("--name taken true", 2, "in use"),
            ("--name ../x true", 2, "not a workload name"),
            ("--request memory=2Mi --limit memory=1Mi true", 2, "below the request"),
            ("no-such-program", 127, "not found"),
            ("--detach /tmp/broken", 1, "cannot start"),
            ("/tmp/broken", 126, "cannot run"),
        ):
            result = self.node.shell(f"allot run {words}", check=False)
            self.assertEqual(result.code, code, result)
            self.assertIn(message, result.err)
        self.assertIn(
            "sudo", self.node.shell("runuser -u tester -- allot run true", check=False).err
        )
        self.node.shell("allot stop taken")
        self.assert_nothing_left()

    def test_a_client_killed_at_any_point_leaves_nothing_behind(self):
        for seconds in 0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 1, 1.5, 3:
            self.node.shell(f"allot run --request memory=1Mi hog & sleep {seconds}; kill -9 $!")
        self.assert_nothing_left()

    def test_a_command_killed_before_its_scope_is_made_leaves_nothing_behind(self):
        self.node.start("first", "hold 1", "--request memory=400Mi")
        result = self.node.shell(
            "allot run --wait-for-room --request memory=400Mi hog 2>/tmp/queued & "
            "until grep -qs waiting /tmp/queued; do sleep 0.1; done; "
            "kill -9 $(cat /proc/$!/task/*/children); allot stop first; wait $!",
            check=False,
        )
        self.assertEqual(result.code, 137)
        self.assert_nothing_left()

    def race(self, meanwhile):
        node = self.node
        node.shell(
            "rm -f /tmp/codes; for n in $(seq 50); do "
            "(allot run -d --name n$n --request memory=48Mi hog; echo $? >>/tmp/codes) & done"
        )
        eventually(lambda: node.status()["workloads"], 120)
        meanwhile()
        eventually(lambda: len((node.read("/tmp/codes") or "").split()) == 50, 180)
        codes = node.read("/tmp/codes").split()
        self.assertEqual(len(self.names()), codes.count("0"))
        return codes

    def test_fifty_racing_admissions_never_exceed_allocatable(self):
        self.assertEqual(sorted(self.race(lambda: None)), ["0"] * 10 + ["75"] * 40)

    def test_racing_admissions_never_exceed_allocatable_across_an_agent_crash(self):
        def disturb():
            with self.node.outage():
                time.sleep(1)  # the length of the hang

        self.assertEqual(self.race(disturb).count("0"), 10)
