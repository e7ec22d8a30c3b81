"""Give a real Ollama model ten small tasks through `pal ask --build` and `pal apply`, and check each by running it.

    python benchmarks/small_model.py PORT MODEL

Run it with the Python of Pal's test environment. It executes what the model wrote, in a scratch folder.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.driver import Driver

BYSTANDER = "\n\ndef identity(x):\n    return x\n"
TASKS = [
    ("def is_adult(age):\n    return age > 18\n", "is_adult(18) should be true", "is_adult(18) and not is_adult(17)"),
    ("def shout(text):\n    return text.lower()\n", "shout should return upper case", "shout('a') == 'A'"),
    ("def square(n):\n    return n * 2\n", "Fix the bug in square", "square(5) == 25"),
    ("def top(scores):\n    return sorted(scores)[0]\n", "top must give the highest score", "top([2, 9, 4]) == 9"),
    ("def to_minutes(seconds):\n    return seconds * 60\n", "to_minutes(120) should be 2", "to_minutes(120) == 2"),
    (
        "def count_words(text):\n    return len(text.split(','))\n",
        "Counting the words of 'a b c' gives 1. Fix it.",
        "count_words('a b c') == 3",
    ),
    (
        "class Stack:\n    def __init__(self):\n        self.items = []\n\n"
        "    def pop(self):\n        return self.items.pop(0)\n",
        "Stack.pop returns the oldest item, not the newest",
        "(s := Stack()).items.extend([1, 2]) or s.pop() == 2",
    ),
    (
        "def positives(numbers):\n    return [n for n in numbers if n >= 0]\n",
        "positives should leave out zero",
        "positives([-1, 0, 1]) == [1]",
    ),
    ("RETRIES = 3\n", "Set RETRIES to 5 in lib.py", "RETRIES == 5"),
    ("def double(n):\n    return n * 2\n", "Add triple(n) to lib.py", "triple(2) == 6 and double(2) == 4"),
]


def attempt(port: int, model: str, source: str, task: str, check: str) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        pal = Driver(Path(scratch))
        pal.allow(port)
        pal.patience = 900
        pal.write("lib.py", source + BYSTANDER)
        if pal("ask", "--build", "--model", model, task, code=None, OLLAMA_HOST=f"127.0.0.1:{port}").code:
            return "refused"
        pal("apply", "--yes")
        command = [sys.executable, "-c", f"from lib import *; assert ({check}) and identity(1) == 1"]
        checked = subprocess.run(command, cwd=pal.folder, env=pal.env, capture_output=True, timeout=60, check=False)
        return "wrong" if checked.returncode else "right"


def main() -> None:
    port, model = int(sys.argv[1]), sys.argv[2]
    outcomes = []
    for source, task, check in TASKS:
        start = time.perf_counter()
        outcomes.append(attempt(port, model, source, task, check))
        print(f"{outcomes[-1]:<8} {time.perf_counter() - start:4.0f} s  {task}", flush=True)
    print(f"{outcomes.count('right')} of {len(TASKS)} right")


if __name__ == "__main__":
    main()
