"""The reference tables in docs/ must not drift from the code."""

import re
import typing
from pathlib import Path

import yaml

from pal.base.config import load_config
from pal.cli.main import TOPICS, pal
from pal.engine.agent import fields_in
from pal.models.providers import PROVIDERS
from pal.runtime.agent_files import agent_from
from pal.store.events import Event, kind_of
from pal.terminal.commands.table import TOPICS as SLASH_TOPICS
from pal.terminal.shortcuts import Shortcuts

ROOT = Path(__file__).parents[2]


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def test_settings_and_their_defaults():
    table = re.findall(r"^\| (.*?) \| `?([\w-]+)`? \|", page("configuration"), re.MULTILINE)
    listed = {
        key: default for keys, default in table for key in re.findall(r"`(\w+\.(?:[a-z_]+|[A-Z][a-z]\w+))`", keys)
    }
    rows = [(key, value) for key, value, _ in load_config().rows() if not key.startswith("endpoints.")]

    assert listed == {key: "unset" if value in (None, ()) else str(value).lower() for key, value in rows}


def test_commands_providers_and_events_are_all_named():
    expected = {
        "usage": [f"`pal {name}" for name in pal.commands],
        "plans": [f"`{name}" for name in pal.commands["plans"].commands],
        "models": [
            f"`{word}`" for name, p in PROVIDERS.items() for word in (name, p.default_model, *p.key_variables) if word
        ],
        "storage": [f"`{kind_of(event)}`" for event in typing.get_args(Event)],
    }

    assert [word for name, words in expected.items() for word in words if word not in page(name)] == []


def test_help_has_a_topic_for_every_command():
    assert sorted(name for names in TOPICS.values() for name in names) == sorted(pal.commands)


def test_the_sessions_manual_is_its_tables():
    """After a change to them, `scripts/session_docs.py` writes it anew."""
    rows = [f"| `{each.usage}` | {each.about} |" for commands in SLASH_TOPICS.values() for each in commands]
    listed = re.findall(r"(?m)^\| `/.*", page("session").replace("\\|", "|"))

    assert listed == rows
    assert [keys for keys, about in Shortcuts.of({}).rows() if f"| {keys} | {about} |" not in page("session")] == []


def test_the_example_workflow_and_agent_are_valid():
    workflow, agent = (
        re.search(r"(?s)```(?:yaml|markdown)\n(.*?)```", page(name))[1] for name in ("workflows", "agents")
    )

    made = agent_from(fields_in(agent, "") | {"name": "a", "workflow": yaml.safe_load(workflow)})

    assert (made.tools, len(made.workflow["nodes"])) == (["http_fetch"], 6)
