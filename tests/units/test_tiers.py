"""The commands of each tier, from a repository's own files."""

import json

import pytest

from pal.insight.tiers import MOST_NAMED, Tiers, tiers_for


@pytest.fixture
def tiers(tmp_path):
    def of(manifests, changed, near=(), far=(), others=()):
        files = dict.fromkeys([*changed, *near, *far, *others], "") | manifests
        for path, text in files.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text)
        return tiers_for(tmp_path, files, changed, near, far)

    return of


def scripts(**named):
    return json.dumps({"scripts": named})


def test_python(tiers):
    files = {
        "pyproject.toml": "[tool.pytest]\n[tool.ruff]\n[tool.mypy]\n",
        "tests/odd.py": "def test_it(): ...",
        "tests/sample/pytest.ini": "[pytest]",
    }
    far = ["tests/odd.py", "tests/helpers.py", "tests/sample/test_of_a_fixture.py"]

    assert tiers(files, ["a.py"], ["tests/test_a.py"], far) == Tiers(
        ["pytest tests/test_a.py"],
        ["ruff check .", "mypy .", "pytest tests/test_a.py tests/odd.py"],
        ["ruff check .", "mypy .", "pytest"],
    )


def test_too_many_tests_or_a_changed_manifest_mean_the_whole_suite(tiers):
    many = [f"tests/test_{number}.py" for number in range(MOST_NAMED + 1)]

    assert tiers({"pytest.ini": ""}, ["a.py"], many[:1], many).safe == ["pytest"]
    assert tiers({"pytest.ini": ""}, ["a.py", "pytest.ini"], many[:1]).safe == ["pytest"]


def test_djangos_runner_takes_labels(tiers):
    assert tiers({"manage.py": ""}, ["a.py"], ["app/tests.py"]).fast == ["python manage.py test app.tests"]


def test_scripts_neither_watch_nor_rewrite(tiers):
    files = {"package.json": scripts(test="vitest", lint="eslint --fix .", typecheck="tsc", build="x"), "yarn.lock": ""}

    found = tiers(files | {"packages/a/package.json": "{}"}, ["packages/a/a.ts"], ["packages/a/a.test.ts"])

    assert found.fast == ["yarn run vitest run packages/a/a.test.ts"]
    assert found.full == ["yarn run typecheck", "yarn test", "yarn run build"]


def test_projects_side_by_side(tiers):
    files = {"web app/package.json": scripts(test="jest --ci"), "api/go.mod": "module x", "Makefile": "test:\n\ttrue"}

    found = tiers(files, ["web app/a.js"], ["web app/a.test.js"], others=["api/main.go"])

    assert found.fast == ["cd 'web app' && npx --no jest a.test.js"]
    assert found.full == ["cd 'web app' && npm test", "cd api && go vet ./...", "cd api && go test ./...", "make test"]


def test_go_tests_packages(tiers):
    found = tiers({"go.mod": "module x"}, ["cart/cart.go"], ["cart/cart_test.go"], ["main.go"])

    assert (found.fast, found.safe) == (["go test ./cart"], ["go vet ./...", "go test ./cart ."])


def test_cargo(tiers):
    files = {"Cargo.toml": "[workspace]", "core/Cargo.toml": '[package]\nname = "core"'}

    assert tiers(files, ["core/src/lib.rs"], ["core/tests/sums.rs"]) == Tiers(
        ["cd core && cargo test --lib --test sums"],
        ["cd core && cargo check --all-targets", "cd core && cargo test"],
        ["cargo check --workspace --all-targets", "cargo test --workspace"],
    )


@pytest.mark.parametrize(("features", "flag"), [("full = []", "--features full"), ("net = []", "--all-features")])
def test_a_crate_is_tested_with_its_features(tiers, features, flag):
    files = {"Cargo.toml": f'[package]\nname = "core"\n[features]\n{features}'}

    assert tiers(files, ["src/lib.rs"]).full[-1] == f"cargo test {flag}"


@pytest.mark.parametrize(("at_top", "below"), [("jest", ["cd web && npm test"]), ("turbo run test", [])])
def test_the_full_tier_leaves_out_no_package_and_runs_none_twice(tiers, at_top, below):
    files = {"package.json": scripts(test=at_top), "web/package.json": scripts(test="jest")}

    assert tiers(files, ["a.js"], others=["web/b.js"]).full == ["npm test", *below]


def test_maven(tiers):
    [command] = tiers({"pom.xml": ""}, ["src/main/java/A.java"], ["src/test/java/ATest.java"]).fast

    assert command.startswith("mvn test -Dtest=ATest ")


def test_a_makefile_alone_serves_every_tier_and_a_document_needs_none(tiers):
    assert tiers({"Makefile": "test:\n\ttrue"}, ["a.c"]) == Tiers(*[["make test"]] * 3)
    assert tiers({"Makefile": "test:\n\ttrue"}, ["README.md"]) == Tiers([], [], ["make test"])
