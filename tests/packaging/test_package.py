import subprocess

from tests.harness.agent import WithFolder
from tests.harness.processes import BIN, TOP, run


class Package(WithFolder):
    def test_lintian_has_no_error_or_warning(self):
        packages = list(TOP.glob("build/packages/*.deb"))
        self.assertEqual(len(packages), 2)
        result = run("lintian", "--fail-on", "error,warning", *packages)
        self.assertEqual(result.code, 0, result.out)

    def test_cmake_installs_working_programs_and_their_manuals(self):
        subprocess.run(
            ["cmake", "--install", BIN.parent, "--prefix", self.folder],
            check=True,
            capture_output=True,
        )
        self.assertEqual(run(self.folder / "bin/allotd", "--version").code, 0)
        self.assertIn(r"\-\-wait\-for\-room", (self.folder / "share/man/man1/allot.1").read_text())

    def test_bash_completes_commands_and_flags(self):
        for typed, expected in ("re", "recommend reset rebalance"), ("set --ev", "--evict-after"):
            script = f"""source packaging/allot.bash; COMP_WORDS=(allot {typed})
                COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _allot "$0" "" ""; echo "${{COMPREPLY[*]}}" """
            self.assertEqual(
                run("bash", "-c", script, BIN / "allot", cwd=TOP).out.strip(), expected
            )
