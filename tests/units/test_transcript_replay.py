"""The benchmark that replays a stranger's sessions takes every result from the recording."""

import runpy
from pathlib import Path

import pytest

from pal.tools.catalog import TOOLS
from support.billing import by_bytes

SCRIPT = Path(__file__).parents[2] / "benchmarks/cost/transcripts.py"


@pytest.fixture
def script():
    names = runpy.run_path(str(SCRIPT))["replayed"].__globals__
    names["count"] = by_bytes
    return names


def replay(script, command):
    made = script["as_pals"]({"name": "bash", "arguments": {"command": command}}, {"content": "as it was recorded"})
    steps = [script["Step"](1e9, "Mark it.", "", [made]), script["Step"](1e9 + 1, "", "Done.")]
    return script["replayed"](steps, lambda *_: "", {})[0]


def test_a_recorded_command_is_answered_from_the_recording(script, tmp_path):
    server = replay(script, f"touch {tmp_path}/ran")

    assert "as it was recorded" in server.last[-1]
    assert not (tmp_path / "ran").exists()


def test_it_stops_before_a_real_tool_runs_one(script, tmp_path, monkeypatch):
    monkeypatch.setattr(script["Replay"], "tool", lambda _, name: TOOLS[name])

    with pytest.raises(SystemExit, match="reached a real tool"):
        replay(script, f"touch {tmp_path}/ran")

    assert not (tmp_path / "ran").exists()
