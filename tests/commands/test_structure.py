"""The map and the code graph."""

import pytest

from pal.insight.test_commands import detect_test_command
from support.model_server import call

CART = """from shop.tax import rate
import json

LIMIT = 3


class Cart:
    def add(self, item):
        self.check(item)
        return json.dumps(rate(item))

    def check(self, item): ...
"""


@pytest.fixture
def shop(pal):
    pal.write("shop/cart.py", CART)
    pal.write("shop/tax.py", "def rate(item): ...\n\n\ndef check(item): ...\n")
    pal.write("shop/logo.png", b"\x89PNG\0")
    pal.write("tests/test_cart.py", "from shop import cart\n\n\ndef test_add():\n    cart.Cart().add(1)\n")


def test_the_map_lists_every_file_with_its_definitions(pal, shop):
    assert pal("map").out.splitlines() == [
        "stats.py: mean, spread",
        "shop/",
        "  cart.py: Cart(add, check)",
        "  logo.png",
        "  tax.py: rate, check",
        "tests/",
        "  test_cart.py: test_add",
    ]
    assert pal("map", "shop/cart.py", "--json").json == {"map": "shop/cart.py: Cart(add, check)"}
    assert "no files in nowhere" in pal("map", "nowhere", code=1).error


@pytest.mark.parametrize("budget", [20, 60, 200])
def test_the_map_folds_to_its_budget_and_tests_fold_first(pal, shop, budget):
    for n in range(100):
        pal.write(f"tests/test_{n}.py", "def test_something(): ...\n")

    shown = pal("map", "--budget", str(budget)).out

    assert len(shown) <= 4 * budget + 1
    assert "tests/ (101 files)" in shown
    assert ("Cart(add, check)" in shown) == (budget > 20)


@pytest.mark.parametrize(
    ("relation", "target", "expected"),
    [
        ("definition", "check", ["shop/cart.py:12-12 Cart.check", "shop/tax.py:4-4 check"]),
        ("definition", "Cart::check()", ["shop/cart.py:12-12 Cart.check"]),
        ("definition", "tax.py:check", ["shop/tax.py:4-4 check"]),
        ("definition", "LIMIT", ["shop/cart.py:4-4 LIMIT"]),
        ("callers", "Cart.add", ["tests/test_cart.py:5 test_add"]),
        ("callers", "dumps", ["shop/cart.py:10 Cart.add"]),
        ("callers", "spread", ["None found."]),
        (
            "callees",
            "add",
            ["shop/cart.py:12-12 Cart.check", "shop/tax.py:1-1 rate", "Outside the project, or ambiguous: dumps"],
        ),
        ("imports", "shop/cart.py", ["shop/tax.py:1", "Outside the project, or ambiguous: json"]),
        ("importers", "cart.py", ["tests/test_cart.py:1"]),
    ],
)
def test_graph(pal, shop, relation, target, expected):
    assert pal("graph", relation, target).out.splitlines() == expected


def test_graph_names_what_it_cannot_find(pal, shop):
    assert "Did you mean spread?" in pal("graph", "callers", "spred", code=1).error
    assert "no file nope.py" in pal("graph", "importers", "nope.py", code=1).error


def test_the_tools_are_found_and_see_staged_edits(pal, shop, model):
    def use(name, **arguments):
        return call("use_tool", name=name, arguments=arguments)

    model.will(
        [
            call("write", path="shop/till.py", content="from .tax import rate\ndef ring():\n    rate(1)\n"),
            call("delete", path="shop/cart.py"),
            call("find_tools", query="code graph"),
            use("build_code_graph"),
            use("query_code_graph", relation="callers", target="rate"),
            use("query_code_graph", relation="importers", target="shop/tax.py"),
            use("project_map", folder="shop"),
        ]
    )

    pal("ask", "--build", "go")

    tools, built, callers, importers, folded = model.requests[1].tool_results[2:]
    assert "query_code_graph" in tools
    assert "8 definitions" in built
    assert (callers, importers) == ("shop/till.py:3 ring", "shop/till.py:1")
    assert folded == "shop/\n  logo.png\n  tax.py: rate, check\n  till.py: ring"


def test_the_test_command_fits_the_files_in_question(pal):
    pal.write("pyproject.toml", "[tool.pytest.ini_options]\n")
    pal.write("package.json", '{"scripts": {"test": "vitest"}}')
    pal.write("pnpm-lock.yaml", "")
    files = ["a.py", "b.py", "web/c.ts"]

    assert detect_test_command(pal.folder, files) == "pytest"
    assert detect_test_command(pal.folder, files, about=["web/c.ts"]) == "pnpm test"
    assert detect_test_command(pal.folder, files, about=["README.md"]) is None


def test_a_name_may_carry_its_package(pal):
    for package in ("bloom", "cache"):
        pal.write(f"core/{package}/new.go", f"package {package}\nfunc New() {{}}\n")
        pal.write(
            f"{package}cmd/main.go",
            f'package main\nimport "x.io/m/core/{package}"\nfunc main() {{ {package}.New() }}\n',
        )

    assert pal("graph", "definition", "bloom.New").out == "core/bloom/new.go:2-2 New\n"
    assert pal("graph", "callers", "bloom.New").out == "bloomcmd/main.go:3 main\n"


def test_a_function_that_is_only_passed_around_is_not_called_unused(pal):
    pal.write("app.py", "from stats import spread as width\n")

    assert pal("graph", "callers", "spread").out == "app.py:1 (no call, but named: from stats import spread as width)\n"
