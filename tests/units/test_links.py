"""Imports, resolved to files and followed; and the boundaries that a path names."""

import pytest

from pal.index.index import Index
from pal.insight.boundaries import boundaries_of
from pal.insight.links import current_links

# In each, the last file is imported by the one before it, and so on up to the first code file.
CHAINS = {
    "python, two src layouts": {
        "apps/web/main.py": "import core.money as m\nimport json\n",
        "libs/core/src/core/money.py": "from . import rounding\n",
        "libs/core/src/core/rounding.py": "",
    },
    "nested aliases": {
        "tsconfig.json": '{"compilerOptions": {"paths": {"#/*": ["./wrong/*"]}}}',
        "web/base.json": '\ufeff{ // shared\r\n"compilerOptions": {"baseUrl": "src", "paths": {"#/*": ["lib/*",],},},}',
        "web/tsconfig.json": '{"extends": "./base"}',
        "web/src/page.tsx": 'import { a } from "#/cart";',
        "web/src/lib/cart/index.ts": 'export * from "../price.js";',
        "web/src/lib/price.ts": "",
    },
    "workspaces": {
        "packages/kit/package.json": '{"name": "@shop/ui", "exports": {".": {"import": "./dist/entry.js"}}}',
        "apps/site/main.js": 'const ui = require("@shop/ui");',
        "packages/kit/src/entry.ts": 'import("./button");',
        "packages/kit/src/button.tsx": "",
    },
    "go": {
        "svc/go.mod": "module example.invalid/shop\n",
        "svc/cmd/main.go": 'package main\nimport (\n"errors"\n"example.invalid/shop/cart"\n)\n',
        "svc/cart/cart.go": 'package cart\nimport p "example.invalid/shop/internal/price"\n',
        "svc/internal/price/sum.go": "package price\n",
    },
    "rust": {
        "lib/Cargo.toml": '[package]\nname = "shop-core"\n',
        "cli/src/main.rs": "use shop_core::Cart;\n",
        "lib/src/lib.rs": "cfg_cart! {\n    pub mod cart;\n}\n",
        "lib/src/cart/mod.rs": "use crate::{price::total};\n",
        "lib/src/price.rs": "",
    },
    "java": {
        "app/src/main/java/shop/web/Page.java": "package shop.web;\nimport shop.core.Cart;\nclass Page {}",
        "core/src/main/java/shop/core/Cart.java": "package shop.core;\npublic class Cart { Price total; }",
        "core/src/main/java/shop/core/Price.java": "package shop.core;\nclass Price {}",
    },
}
DECOYS = {"wrong/cart.ts": "", "other/json.py": "", "svc/errors/errors.go": "package errors\n"}


@pytest.fixture
def links_after(tmp_path):
    index = Index(root := tmp_path / "project", lambda _: None, 60)

    def written(files):
        for path, text in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).unlink() if text is None else (root / path).write_bytes(text.encode() or b"x")
        return index.read(lambda view: current_links(view, index.home), {})

    return written


@pytest.mark.parametrize("name", CHAINS)
def test_imports_are_followed_to_their_end(links_after, name):
    *importers, last = (path for path in CHAINS[name] if not path.endswith((".json", ".mod", ".toml")))

    links = links_after(CHAINS[name] | DECOYS)

    assert links.dependants([last]) == {path: steps for steps, path in enumerate(reversed(importers), 1)}
    assert links.dependants(DECOYS) == {}


def test_links_follow_files_and_manifests_as_they_change(links_after):
    def aliased(folder):
        return {"tsconfig.json": f'{{"compilerOptions": {{"paths": {{"#/*": ["./{folder}/*"]}}}}}}'}

    assert links_after({"main.ts": 'import "#/x";', "b/x.ts": ""} | aliased("a")).imports("main.ts") == []
    assert links_after({"a/x.ts": 'import "../main";'}).dependants(["a/x.ts"]) == {"main.ts": 1}
    assert links_after(aliased("b")).imports("main.ts") == ["b/x.ts"]
    assert links_after({"b/x.ts": None}).imports("main.ts") == []


@pytest.mark.parametrize(
    "config", ["", "[1]", "{" * 50_000, '{"extends": "./tsconfig", "compilerOptions": 3}'], ids=len
)
def test_a_broken_config_costs_only_its_aliases(links_after, config):
    links = links_after({"tsconfig.json": config, "a.ts": 'import "#/c"; import "./b";', "b.ts": ""})

    assert links.imports("a.ts") == ["b.ts"]


@pytest.mark.parametrize(
    ("path", "labels"),
    [
        ("src/auth/OAuthClient.ts", ["auth"]),
        ("app/db/migrations/001_payments.sql", ["db", "payments"]),
        ("internal/APIServer.go", ["api"]),
        ("cron_jobs.py", ["jobs"]),
        ("config/app.yaml", ["config"]),
        *((path, []) for path in ("author.py", "rapid.go", "feedback.ts", "jobsworth.rs", "tests/test_auth.py")),
    ],
)
def test_a_boundary_is_a_whole_word(path, labels):
    assert [each.label for each in boundaries_of(path)] == labels
