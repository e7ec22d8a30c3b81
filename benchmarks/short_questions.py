"""How well short questions, tracebacks and follow-ups find their files, with default settings.

    python benchmarks/short_questions.py PROJECT benchmarks/questions/NAME.jsonl

Any one of a question's files counts. A question with none should bring no excerpt.
"""

import json
import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from pal.base.settings import Context
from pal.index.index import Index
from pal.index.search import Query


def main(project, questions):
    index, rows = Index(Path(project).resolve(), lambda signal: None, patience=3600), defaultdict(list)
    for case in map(json.loads, Path(questions).read_text(encoding="utf-8").splitlines()):
        *earlier, text = case["messages"]
        found, wanted = index.search(Query(text, Context().budget, earlier=earlier), {}), set(case["files"])
        sent = {excerpt.path for excerpt in found.excerpts}
        is_sent = bool(wanted & sent) if wanted else not sent
        is_first = bool(wanted.intersection(found.files[:1])) if wanted else is_sent
        rows[case["kind"]].append((is_first, is_sent, sum(excerpt.tokens for excerpt in found.excerpts)))
        if not (is_first and is_sent):
            print("second:" if is_sent else "missed:", repr(text[:70]), found.files[:3], file=sys.stderr)
    for kind, results in rows.items():
        first, sent, tokens = map(sum, zip(*results, strict=True))
        print(f"{kind}: of {len(results)}, {first} first and {sent} sent; {tokens // len(results)} tokens on average")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.setdefault("PAL_HOME", scratch)
        main(*sys.argv[1:])
