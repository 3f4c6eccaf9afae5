import unittest

from tests.harness.processes import BIN, run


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
