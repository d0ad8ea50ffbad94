import unittest

from releases import newest


class Newest(unittest.TestCase):
    def test_compares_numbers_as_numbers(self):
        self.assertEqual(newest(["1.9", "1.10"]), "1.10")

    def test_keeps_to_the_range(self):
        self.assertEqual(newest(["1.9", "2.0"], "<2"), "1.9")

    def test_passes_over_prereleases(self):
        self.assertEqual(newest(["1.9", "2.0rc1"]), "1.9")
