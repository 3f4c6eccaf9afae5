import re
import unittest

from tests.harness.processes import BIN, run

# What the simulation prints for each kind of fault that it injects, as regular expressions.
FAULTS = {
    "is cut off",
    "is back",
    "is slow",
    "loses its stream",
    "hears an old bundle again",
    "crashes",
    r"now has \d+m",
    "runs [1-9] cpus of its own",
    "runs short of memory, and evicts (?!nobody)",
    "the clock jumps by [1-9]",
    "the clock jumps by -",
    "the hub dies before its write",
    "the hub dies after its write",
    "the hub stalls",
}


class Simulation(unittest.TestCase):
    def test_the_invariants_hold_through_faults(self):
        self.assertEqual(run(BIN / "simulation", 0, 500).out, "0 of 500 seeds failed\n")

    def test_they_hold_on_the_rare_seeds_that_found_faults(self):
        for seed in 1901, 1988, 4577, 4804, 6461, 9886, 16985, 26327, 33528, 39253, 40868, 68457:
            self.assertEqual(run(BIN / "simulation", seed, 1).code, 0, seed)

    def test_a_seed_replays(self):
        story = run(BIN / "simulation", 7, 1).out
        self.assertIn("the faults stop", story)
        self.assertEqual(run(BIN / "simulation", 7, 1).out, story)

    def test_every_kind_of_fault_is_injected(self):
        missing = FAULTS
        for seed in range(20):
            events = run(BIN / "simulation", seed, 1).out
            missing = {fault for fault in missing if not re.search(fault, events)}
        self.assertEqual(missing, set())
