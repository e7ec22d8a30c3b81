"""Project rules."""

import pytest

from support.driver import posix_only
from support.model_server import call


@pytest.mark.parametrize(
    "present",
    [["PAL.md", "AGENTS.md", "CLAUDE.md"], ["AGENTS.md", "CLAUDE.md"], ["CLAUDE.md"]],
    ids=lambda names: names[0],
)
def test_the_first_rule_file_of_a_folder_counts(pal, model, present):
    for name in present:
        pal.write(name, f"Rule from {name}")
    model.will(call("read", path="stats.py"))

    pal("ask", "hello")

    for request in model.requests:
        assert [name for name in present if f"Rule from {name}" in request.system] == present[:1]


def test_nested_and_enclosing_rules_are_in_the_prefix(pal, model):
    pal.git("init")
    pal.write("AGENTS.md", "Top rule")
    pal.write("service/PAL.md", "Service rule".encode("utf-16"))
    pal.write("service/api/CLAUDE.md", "Api rule")
    pal.write("other/AGENTS.md", "Other rule")

    pal("ask", "hello", cwd=pal.folder / "service")

    system = model.requests[0].system
    assert system.index("Top rule") < system.index("Service rule") < system.index('for="api/">\nApi rule')
    assert "Other rule" not in system


def test_nested_rules_beyond_the_budget_come_once_with_their_first_file(pal, model):
    pal.write("api/AGENTS.md", "Validate everything")
    pal.write("api/views.py", "x = 1\n")
    model.will(call("read", path="api/views.py"), call("read", path="api/views.py"))

    pal("ask", "hello", PAL__CONTEXT__NESTED_RULES_TOKENS="0")

    assert [request.text.count("Validate everything") for request in model.requests] == [0, 1, 1]


def test_changed_and_removed_rules_are_appended(pal, model):
    rules = pal.write("PAL.md", "First rule")
    pal("ask", "hello")
    rules.write_text("Second rule")
    pal("ask", "-c", "hello")
    pal("ask", "-c", "hello")
    rules.unlink()
    pal("ask", "-c", "hello")
    pal("ask", "-c", "hello")

    assert len({request.system for request in model.requests}) == 1
    assert ["Second rule" in request.last for request in model.requests] == [False, True, False, False, False]
    assert ["no longer apply" in request.last for request in model.requests] == [False, False, False, True, False]


@posix_only
def test_rules_cannot_link_out_of_the_project(pal, model):
    private = pal.scratch / "private.txt"
    private.write_text("not for the model")
    (pal.folder / "PAL.md").symlink_to(private)

    assert "outside the project" in pal("ask", "hello").err
    assert "not for the model" not in model.requests[0].text


def test_a_huge_rule_file_is_cut_and_the_user_is_told(pal, model):
    pal.write("PAL.md", "Be careful.\n" * 50_000)

    assert "only its start is sent" in pal("ask", "hello").err
    assert len(model.requests[0].system) < 34_000
