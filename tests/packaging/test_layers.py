from tests.harness.agent import WithFolder, write
from tests.harness.processes import TOP, run

PROJECT = f"""cmake_minimum_required(VERSION 3.25)
project(layers LANGUAGES CXX)
include({TOP}/packaging/cmake/folders.cmake)
include_directories(.)
allot_folder(low)
allot_folder(middle USES low)
allot_folder(high/plan USES middle)
allot_folder(high/serve USES high/plan)
allot_folder(facade USES low PRIVATELY high/serve)
allot_folder(client USES facade)
"""


class Layers(WithFolder):
    def test_the_build_refuses_an_include_that_points_upward(self):
        write(self.folder / "CMakeLists.txt", PROJECT)
        for name in "low", "middle", "high/plan", "high/serve", "facade", "client":
            write(self.folder / name / "a.h", "")
            write(self.folder / name / "a.cpp", "")
        self.assertEqual(run("cmake", "-G", "Ninja", "-B", "out", cwd=self.folder).code, 0)
        for user, used, is_allowed in [
            ("high/serve", "high/plan", True),
            ("high/plan", "low", True),
            ("high/plan", "high/serve", False),
            ("facade", "high/plan", True),
            ("client", "low", True),
            ("client", "high/serve", False),
            ("low", "middle", False),
            ("low", "../middle", False),
        ]:
            source = write(self.folder / user / "a.cpp", f'#include "{used}/a.h"\n')
            result = run("ninja", "-C", self.folder / "out")
            self.assertEqual(result.code == 0, is_allowed, result)
            self.assertEqual(f"may not include {used}/a.h" in result.out, not is_allowed)
            write(source, "")
