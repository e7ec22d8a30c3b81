"""Kill an apply of 50 files at random points, and check that the next start finds all old or all new.

    .venv/bin/python scripts/kill_applies.py [--kills 200] [--seed 0]

It kills that many times before a random file operation or commit to the store, and as many times after a random
delay. One recovery in four is killed too. It needs POSIX, and the environment that `python run.py test` makes.
"""

import argparse
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.driver import Driver
from support.kills import StagedApply
from support.model_server import ModelServer


def kill_many(apply: StagedApply, kills: int, chance: random.Random) -> Counter[tuple[str, str, str]]:
    operations, seconds = apply.count_operations(), apply.time_the_write()
    print(f"One apply has {operations} operations, and writes for {seconds * 1000:.0f} ms.")
    outcomes: Counter[tuple[str, str, str]] = Counter()
    for how in ["at an operation"] * kills + ["after a delay"] * kills:
        if how == "at an operation":
            apply.kill_at_operation(chance.randint(1, operations))
        while how == "after a delay" and not apply.kill_after(chance.uniform(0, seconds * 1.2)):
            pass
        left = apply.state
        if chance.random() < 0.25:
            apply.kill_recovery_at_operation(chance.randint(1, operations))
        outcomes[how, left, apply.recover()] += 1
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as model:
        pal = Driver(Path(scratch).resolve())
        pal.allow(model.port)
        pal.env |= {"PAL_CUSTOM_BASE_URL": f"{model.url}/v1", "PAL__MODELS__MAIN": "custom:mock"}
        outcomes = kill_many(StagedApply(pal, model), args.kills, random.Random(args.seed))
    for (how, left, found), count in sorted(outcomes.items()):
        print(f"{count:>4} killed {how}: {left} at once, {found} after the next start")
    return int(any(found == "mixed" for _, _, found in outcomes))


if __name__ == "__main__":
    sys.exit(main())
