about: Building a small retrieval engine in four steps, judged by tests
test: python -m unittest -q
steps:
  - builds: true
    message: In @engine.py write tokenize. It gives the lower-case words and numbers of a text, without those in STOP_WORDS.
  - builds: true
    message: >-
      Write chunk in @engine.py. It splits a text at white space into pieces of `size` words, each sharing `overlap`
      words with the one before, and stops after the piece that holds the last word.
  - builds: true
    message: >-
      Write search in @engine.py. It ranks the passages for a query by BM25, and gives the best `k` that share a word with it.
  - builds: true
    message: >-
      Write build_prompt in @engine.py. It lists the passages that search finds as "[1] text", one on each line,
      and ends with the line "Question: " and the question.
files:
  engine.py: |
    """Finding the passages that answer a question."""

    import math
    import re
    from collections import Counter

    STOP_WORDS = {"a", "an", "and", "do", "does", "how", "in", "is", "of", "the", "to", "what"}


    def tokenize(text):
        raise NotImplementedError


    def chunk(text, size, overlap):
        raise NotImplementedError


    def search(passages, query, k=2):
        raise NotImplementedError


    def build_prompt(passages, question):
        raise NotImplementedError
  test_engine.py: |
    import unittest

    from engine import build_prompt, chunk, search, tokenize

    PASSAGES = [
        "Water the tomatoes twice a week, and water the beans once.",
        "Prune the apple tree in late winter.",
        "Compost needs water, air and about six months.",
        "Sow the beans in May, after the last frost.",
    ]


    class Engine(unittest.TestCase):
        def test_tokenize(self):
            self.assertEqual(tokenize("What is the pH of 2 Soils?"), ["ph", "2", "soils"])

        def test_chunk(self):
            self.assertEqual(chunk("a b c d e", 3, 1), ["a b c", "c d e"])
            self.assertEqual(chunk("a b", 3, 1), ["a b"])

        def test_a_rare_word_counts_most(self):
            self.assertEqual(search(PASSAGES, "water compost")[0], PASSAGES[2])
            self.assertEqual(search(PASSAGES, "sow beans", k=1), [PASSAGES[3]])

        def test_what_shares_no_word_is_left_out(self):
            self.assertEqual(search(PASSAGES, "apple"), [PASSAGES[1]])

        def test_prompt(self):
            self.assertEqual(build_prompt(PASSAGES, "Prune?").strip(), f"[1] {PASSAGES[1]}\nQuestion: Prune?")
