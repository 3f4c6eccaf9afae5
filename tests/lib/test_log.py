import fcntl
import os
import re
import subprocess

from tests.harness.hub import WithFleet
from tests.harness.processes import BIN, condition, eventually, free_port, run
from tests.reporters.test_prometheus import fetch


class Log(WithFleet):
    def test_the_level_hides_the_lesser_lines(self):
        for level, shows_info in ("warning", False), ("info", True), ("debug", True):
            agent = self.agent("--log-level", level)
            agent.reload("noSuchKey: 1")
            agent.await_condition("SettingsValid", "Refused", "noSuchKey")
            self.assertEqual(agent.stop(), 0)
            self.assertIn("error: keeping the last good settings", agent.log.read_text())
            self.assertEqual("allocatable is" in agent.log.read_text(), shows_info)
            agent.log.unlink()
            agent.config.unlink()

    def test_an_unknown_level_is_refused_with_the_choices(self):
        hub = [BIN / "allot-hub", "--data-dir", self.folder / "hub"]
        for command in self.agent(start=False).command, hub:
            for level in "loud", "trace", "off", "":
                result = run(*command, "--log-level", level)
                self.assert_refused(result, 2, "is not error, warning, info or debug")

    def test_a_stuck_reader_holds_up_nothing_and_dropped_lines_are_counted(self):
        reader, writer = os.pipe()
        self.addCleanup(os.close, reader)
        os.write(writer, b"\n" * fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ))
        address = f"127.0.0.1:{free_port()}"
        agent = self.agent("--metrics-address", address, start=False)
        agent.process = subprocess.Popen(agent.command, stderr=writer)
        os.close(writer)

        def dropped():
            text = fetch(f"http://{address}/metrics")
            return re.findall(r"(?m)^allot_log_lines_dropped_total (\d+)$", text)

        self.assertEqual(eventually(dropped), ["0"])
        for turn in range(150):
            key = f"key{turn}x"
            agent.reload(f"{key}: 1")
            eventually(lambda: key in condition(agent.status(), "SettingsValid")["message"], 60, 0)
        # The first line is stuck in the write, and 128 wait behind it.
        eventually(lambda: dropped() == [str(150 - 128)])
        self.assertEqual(agent.allot("set", "--allocatable", "cpu=3").code, 0)
        agent.await_allocatable("cpu", "3")
