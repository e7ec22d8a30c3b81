about: Writing a small module in three steps, judged by tests
test: python -m unittest -q
steps:
  - builds: true
    message: >-
      In @duration.py write parse_duration, so that "1h30m", "45s" and "2d 4h" become whole seconds.
      The units are d, h, m and s. Anything else raises ValueError.
  - builds: true
    message: >-
      Now write format_duration in @duration.py. 5400 becomes "1h 30m" and 0 becomes "0s". A negative number raises ValueError.
  - builds: true
    message: Finish total_duration in @duration.py, so that it adds up a list of such texts and formats the sum.
files:
  duration.py: |
    """Durations as people write them."""

    import re

    UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


    def parse_duration(text):
        raise NotImplementedError


    def format_duration(seconds):
        raise NotImplementedError


    def total_duration(texts):
        raise NotImplementedError
  test_duration.py: |
    import unittest

    from duration import format_duration, parse_duration, total_duration


    class Durations(unittest.TestCase):
        def test_parsing(self):
            self.assertEqual([parse_duration(t) for t in ("1h30m", "45s", "2d 4h")], [5400, 45, 187200])

        def test_what_is_no_duration(self):
            for text in ("", "soon", "5x", "h"):
                self.assertRaises(ValueError, parse_duration, text)

        def test_formatting(self):
            self.assertEqual([format_duration(n) for n in (5400, 0, 90061)], ["1h 30m", "0s", "1d 1h 1m 1s"])
            self.assertRaises(ValueError, format_duration, -1)

        def test_adding_up(self):
            self.assertEqual(total_duration(["45m", "30m", "15s"]), "1h 15m 15s")
