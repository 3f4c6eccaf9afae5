import functools
import re
import unittest

from tests.harness.processes import BIN, TOP, allot, run

PAGES = [TOP / "README.md", *sorted(TOP.glob("docs/*.md"))]
TEXT = "\n".join(page.read_text() for page in PAGES)
DOCUMENTS = re.findall(r"```yaml\n(kind: .*?)```", TEXT, re.DOTALL)


@functools.cache
def help_of(program, *command):
    result = run(BIN / program, *command, "--help")
    assert result.code == 0, result
    return result.out


class Manual(unittest.TestCase):
    def test_its_documents_are_valid(self):
        self.assertGreater(len(DOCUMENTS), 5)
        result = allot("plan", "-f", "-", input="---\n".join(DOCUMENTS))
        self.assertEqual(result.code, 0, result)

    def test_its_commands_and_flags_exist(self):
        lines = re.findall(
            r"(?:^|`|\$ |sudo )(allot-hub|allot) ([^`\n#|]+)",
            "\n".join(re.findall(r"```.*?```|`[^`]+`", TEXT, re.DOTALL)),
            re.MULTILINE,
        )
        self.assertGreater(len(lines), 50)
        for program, rest in lines:
            words = rest.split(" -- ")[0].split()
            shown = help_of(program, *words[: program == "allot"])
            for flag in (word.split("=")[0] for word in words if word.startswith("--")):
                self.assertRegex(shown, rf"{flag}\s", f"{program} {rest}")

    def test_its_links_point_to_existing_pages_and_headings(self):
        for page in PAGES:
            for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
                target = page.parent / path if path else page
                self.assertTrue(target.exists(), target)
                if anchor:
                    headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                    self.assertIn(anchor, [one.replace(" ", "-") for one in headings], page)
