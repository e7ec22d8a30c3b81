"""`pal config`, `pal doctor`, `pal version`, and the store's guard rails."""

import contextlib
import sqlite3
from importlib.metadata import version

import pytest

from support.driver import posix_only


def configure(pal, text):
    pal.home.mkdir(exist_ok=True, mode=0o700)
    (path := pal.home / "config.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def test_version(pal):
    assert pal("version").out == pal("--version").out == f"pal {version('pal-agent')}\n"


def test_help_imports_no_engine(pal):
    result = pal("--help", PYTHONPROFILEIMPORTTIME="1")

    assert "Ask about the code" in result.out
    assert "pal.cli.main" in result.err
    assert not [name for name in ("pal.engine", "msgspec", "h11", "tantivy", "asyncio") if name in result.err]


def test_each_layer_overrides_the_one_before_and_is_named(pal):
    own = configure(pal, "context: {budget: 1}\nagent: {max_rounds: 1}\nmodels:\n  retries: 1\n  main:\ncommands:\n")
    (extra := pal.scratch / "extra.yaml").write_text("agent.max_rounds: 2\nmodels: {retries: 2}")
    env = {"PAL_CONFIG": str(extra), "PAL__MODELS__RETRIES": "3", "PAL_CUSTOM_BASE_URL": "http://me:pw@example.invalid"}

    shown = pal("config", "--json", **env).json

    assert shown["commands.timeout"] == {"value": 120, "source": "default"}
    assert shown["context.budget"] == {"value": 1, "source": str(own)}
    assert shown["agent.max_rounds"] == {"value": 2, "source": str(extra)}
    assert shown["models.retries"] == {"value": 3, "source": "PAL__MODELS__RETRIES"}
    text = pal("config", **env).out
    assert ["models.retries", "3", "(PAL__MODELS__RETRIES)"] in [line.split() for line in text.splitlines()]
    assert "me:pw" not in text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_saved_on_windows(pal, encoding):
    configure(pal, "# café\r\nmodels:\r\n  main: ollama:qwen3:8b\r\n".encode(encoding))

    assert pal("config", "--json").json["models.main"]["value"] == "ollama:qwen3:8b"


def test_a_config_copied_from_a_web_page(pal):
    page = "models:\n  main: ollama:qwen3:8b\nhooks:\n  Stop:\n    - make\n"
    configure(pal, page.replace(" ", "\xa0"))

    settings = pal("config", "--json").json

    assert settings["models.main"]["value"] == "ollama:qwen3:8b"
    assert "make" in str(settings["hooks.Stop"]["value"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("models: {mian: x}", ["models.mian", "nearest valid one is models.main"]),
        ("modles: {main: x}", ["modles.main", "nearest valid one is models.main"]),
        ("autonomy: full", ["nearest valid one is agent.autonomy"]),
        ("models: gpt", ["nearest valid one is models.main"]),
        ("agent: {autonomy: ful}", ["agent.autonomy", "Did you mean full?"]),
        ("agent: {max_rounds: 0}", ["agent.max_rounds", "whole number from 1"]),
        ("agent: {max_rounds: true}", ["agent.max_rounds", "whole number"]),
        ("models: {main: [a]}", ["models.main", "a list"]),
        ("endpoints: {custom: localhost}", ["endpoints.custom", "http://"]),
        ("models:\n\tmain: x", ["line 2", "not tabs"]),
        ("models: {main: a}\nmodels: {retries: 1}", ["line 2", "given twice"]),
        ("- a list", ["sections"]),
        ("a: " + "[" * 5000, ["nested more than 20"]),
        ("a: !!python/object:os.system x", ["line 1"]),
        (b"\0\1\2\3\0\0", ["binary"]),
    ],
    ids=lambda value: None if isinstance(value, list) else repr(value[:24]),
)
def test_a_bad_config_stops_start_up(pal, text, expected):
    path = configure(pal, text)

    error = pal("index", code=2).error

    assert [part for part in [str(path), *expected] if part not in error] == []


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({"PAL__MODEL__MAIN": "x"}, "models.main (PAL__MODELS__MAIN)"),
        ({"PAL__CONTEXT__BUDGET": "lots"}, "context.budget in PAL__CONTEXT__BUDGET"),
        ({"PAL_CONFIG": "missing.yaml"}, "does not exist"),
        ({"PAL_CUSTOM_BASE_URL": "http://127.0.0.1:port"}, "bad host or port"),
    ],
)
def test_a_bad_variable_stops_start_up(pal, env, expected):
    assert expected in pal("ask", "hi", code=2, **env).error


def test_a_home_that_cannot_be_made(pal):
    assert "Set PAL_HOME" in pal("ask", "hi", code=2, PAL_HOME=str(pal.folder / "stats.py" / "home")).error


@posix_only
def test_the_home_is_owner_only(pal, model):
    pal("ask", "what does mean do?")

    assert [path.stat().st_mode & 0o077 for path in (pal.home, pal.home / "pal.db", pal.home / "index")] == [0, 0, 0]


@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
def test_a_store_from_a_newer_pal_is_refused_untouched(pal, model, journal):
    pal("ask", "hi")
    with contextlib.closing(sqlite3.connect(pal.home / "pal.db", isolation_level=None)) as db:
        db.execute("INSERT INTO migrations VALUES (999)")
        db.execute(f"PRAGMA journal_mode = {journal}")
    before = {path: path.read_bytes() for path in pal.home.glob("pal.db*")}

    assert "newer Pal" in pal("ask", "hi", code=1).error
    assert {path: path.read_bytes() for path in pal.home.glob("pal.db*")} == before


def test_a_damaged_store_is_named_and_kept(pal):
    pal.home.mkdir()
    (store := pal.home / "pal.db").write_bytes(b"not a database" * 100)

    assert "move it aside" in pal("diff", code=1).error
    assert "fail  store" in pal("doctor", code=1).out
    assert store.read_bytes() == b"not a database" * 100


def test_doctor(pal, model):
    pal.write("AGENTS.md", "Be kind.")

    checks = {check["check"]: check for check in pal("doctor", "--json").json["checks"]}

    assert "commands.isolation is off" in checks.pop("commands")["detail"]
    assert {check["status"] for check in checks.values()} == {"ok"}
    assert checks["rules"]["detail"] == "AGENTS.md"
    assert checks["model"]["detail"] == "custom:mock; its server answers"


def test_doctor_names_what_is_wrong(pal):
    assert "warn  model    None found" in pal("doctor").out
    assert "Nothing is listening" in pal("doctor", code=1, PAL__MODELS__MAIN="qwen3").out
    assert "fail  config   Unknown setting" in pal("doctor", code=2, PAL__NO__SUCH="1").out
