import unittest

from bills import split, with_tip


class BillsTest(unittest.TestCase):
    def test_a_tip_is_rounded_to_the_nearest_cent(self):
        self.assertEqual(with_tip(1005, 10), 1106)

    def test_an_even_bill_is_split_equally(self):
        self.assertEqual(split(900, 3), [300, 300, 300])

    def test_a_bill_needs_a_person(self):
        with self.assertRaises(ValueError):
            split(900, 0)
