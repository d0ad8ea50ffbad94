import unittest

from loans import connect, lend, overdue


class LoanTests(unittest.TestCase):
    def test_only_a_loan_past_its_day_is_overdue(self):
        with connect() as database:
            lend(database, "Emma", "2030-01-01")
            lend(database, "Ulysses", "2030-03-01")
            self.assertEqual(overdue(database, "2030-02-01"), ["Emma"])
