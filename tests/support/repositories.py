"""Small repositories whose history has something to tell."""

import sys
from pathlib import Path

SHOP = {
    "pyproject.toml": "[tool.pytest.ini_options]\npythonpath = ['src']\n",
    ".gitignore": "__pycache__\n",
    "README.md": "# Shop\n",
    "src/shop/__init__.py": "",
    "src/shop/price.py": "def total(prices):\n    return sum(prices)\n",
    "src/shop/labels.py": "CURRENCY = 'EUR'\n",
    "src/shop/cart.py": "from shop.price import total\n\n\ndef cart_total(cart):\n    return total(cart)\n",
    "src/shop/page.py": "from .cart import cart_total\n\n\ndef show(cart):\n    return str(cart_total(cart))\n",
    "src/shop/auth.py": "def may_enter(user):\n    return bool(user)\n",
    "src/shop/author.py": "def byline(name):\n    return f'by {name}'\n",
    **{f"src/shop/quiet{number}.py": f"NUMBER = {number}\n" for number in range(6)},
    "tests/test_price.py": "from shop.price import total\n\n\ndef test_total():\n    assert total([1, 2]) == 3\n",
    "tests/test_page.py": "from shop.page import show\n\n\ndef test_show():\n    assert show([1]) == '1'\n",
    "tests/test_author.py": "from shop.author import byline\n\n\ndef test_byline():\n    assert byline('A')\n",
}
PRICE, LABELS, PRICE_TEST = "src/shop/price.py", "src/shop/labels.py", "tests/test_price.py"


def touch(pal, *paths):
    for path in paths:
        old = pal.read(path) if (pal.folder / path).exists() else ""
        pal.write(path, f"{old}# {len(old)}\n")


def commit(pal, message, *paths):
    touch(pal, *paths)
    pal.git("add", "--all")
    pal.git("commit", "--quiet", "--message", message)


def shop(pal):
    """price.py has ten commits, eight of them with labels.py, and five are fixes."""
    (pal.folder / "stats.py").unlink()
    for path, text in SHOP.items():
        pal.write(path, text)
    pal.git("init", "--quiet", "--initial-branch", "main")
    commit(pal, "Start")
    for number in range(7):
        commit(pal, "Fix the rounding" if number < 5 else "Add a discount", PRICE, LABELS, *[PRICE_TEST] * (number < 3))
    commit(pal, "Round once\n\nAt the end, because cents got lost on each line.", PRICE)
    commit(pal, "Tidy", PRICE)
    pal.env["PATH"] = f"{Path(sys.executable).parent}:{pal.env['PATH']}"
