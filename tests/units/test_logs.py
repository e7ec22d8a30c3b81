"""Cutting output to what matters."""

import pytest

from pal.base.masking import Mask
from pal.context.logs import condensed
from pal.sandbox.command_rules import prints_a_log


class Kept:
    def put(self, data):
        self.data = data
        return "0" * 64


@pytest.mark.parametrize(
    ("routine", "trouble"),
    [
        ("tests/test_a.py::test_error_{} PASSED  [ 10%]", "tests/test_a.py::test_b FAILED  [ 11%]"),
        ("tests/test_{}.py ........  [ 10%]", "tests/test_b.py ..F..  [ 11%]"),
        ("test_{} (suite.Case) ... ok", "test_b (suite.Case) ... ERROR"),
        ("--- PASS: TestThing{} (0.00s)", "--- FAIL: TestOther (0.00s)"),
        ("  \x1b[32m✓\x1b[0m renders row {}", "  ✕ renders the header"),
        ("   Compiling crate{} v1.0.0", "error[E0308]: mismatched types"),
        ("Collecting package{}", "ERROR: No matching distribution found"),
        ("    at step{} (node_modules/jest/run.js:1:1)", "    at total (src/cart.js:9:3)"),
        ("10:00:01 [INFO] served {}", "10:00:02 [INFO] retry after TimeoutError: slow"),
        ("waiting for the lock", "got it"),
    ],
)
def test_routine_lines_go_and_trouble_stays(routine, trouble):
    lines = [routine.format(number) for number in range(200)]

    short = condensed("\n".join([*lines[:100], trouble, *lines[100:], "the total"]), kept := Kept(), Mask())

    assert f"\n{trouble}\n" in short
    assert short.endswith("the total\n")
    assert len(short) < 500
    assert kept.data.decode().split("\n")[100] == trouble


def test_a_progress_bar_leaves_its_last_state():
    assert condensed(
        "".join(f"\rfetching {n}%" for n in range(101)) + "\r\n" * 2 + "x" * 900, Kept(), Mask()
    ).startswith("fetching 100%\n")


def test_data_stays_whole():
    table = "".join(f"{number},row,{number * 7}\n" for number in range(300))

    code = "".join(f'    "level{number}": "INFO",\n' for number in range(300))

    assert [condensed(each, Kept(), Mask()) for each in (table, code)] == [table, code]


def test_commands_that_show_files_or_pick_lines_print_no_log():
    logs = ["pytest -v", "npm test | tail -300", "cat server.log", "./serve"]
    others = ["cat test_output.py", "git diff", "pytest -v | grep PASSED", "sed -n 1,300p a.log"]

    assert [each for each in logs + others if prints_a_log(each)] == logs
