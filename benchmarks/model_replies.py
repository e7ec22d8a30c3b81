"""Play recorded replies of small models to Build, in each dialect, and say what became of each.

    python benchmarks/model_replies.py REPLIES.jsonl

Each line has a `case` and a `reply`. A case that begins with "bug" asks to fix `mean`; any other asks for `slug`. An
edit is valid if the file then imports, keeps its other function as it was, and has a changed `mean` or a `slug`.
That runs what the model wrote, in a scratch folder. Use the Python of Pal's test environment.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.driver import STATS, Driver
from support.model_server import ModelServer

UTILS = "import re\n\n\ndef clamp(x, lo, hi):\n    return max(lo, min(x, hi))\n"
BUG = (
    "stats.py",
    STATS,
    "Fix the bug in mean in stats.py.",
    "import stats; assert stats.mean and stats.spread([1, 4]) == 3",
)
SLUG = (
    "utils.py",
    UTILS,
    'Add a function slug(text) to utils.py, so that slug("Hello World") is "hello-world".',
    "import utils; assert utils.clamp(5, 0, 3) == 3 and callable(utils.slug)",
)


def outcome(case: str, reply: str, dialect: str) -> str:
    path, text, message, check = BUG if case.startswith("bug") else SLUG
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as server:
        pal = Driver(Path(scratch).resolve())
        pal.allow(server.port)
        pal.write(path, text)
        server.will(reply)
        model = {"PAL_CUSTOM_BASE_URL": f"{server.url}/v1", "PAL__MODELS__DIALECT": dialect}
        result = pal("ask", "--build", "--model", "custom:mock", message, code=None, **model)
        if "Traceback" in result.err or "Unexpected" in result.err:
            return "CRASH"
        if not pal.staged:
            return "retried" if len(server.requests) > 1 else "told that nothing was staged"
        pal("apply", "--yes")
        done = subprocess.run([sys.executable, "-c", check], cwd=pal.folder, capture_output=True, check=False)
        return "GARBAGE" if done.returncode else "valid edit"


def main() -> int:
    rows = [json.loads(line) for line in Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()]
    faults = 0
    for dialect in ("whole", "text", "native"):
        outcomes = [(row["case"], outcome(row["case"], row["reply"], dialect)) for row in rows]
        print(dialect, dict(Counter(said for _, said in outcomes)))
        print("".join(f"  {case}: {said}\n" for case, said in outcomes if said != "retried"), end="")
        faults += sum(said.isupper() for _, said in outcomes)
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
