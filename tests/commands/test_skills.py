"""Agent Skills: what is sent before one is used, and after."""

import pytest

from support.driver import posix_only
from support.model_server import call

RELEASE = "---\nname: release\ndescription: Cut a release.\n---\n\nTag version $ARGUMENTS, as steps.md says.\n"


@pytest.fixture
def skill(pal):
    def write(name, text, *, in_home=False):
        return pal.write(f"{pal.home.parent if in_home else '.'}/.agents/skills/{name}/SKILL.md", text)

    return write


def test_only_name_and_description_are_sent_until_the_model_reads_one(pal, model, skill):
    folder = skill("release", RELEASE, in_home=True).parent
    pal.write(folder / "steps.md", "First, bump it.\n")
    pal.write(folder / ".env", "A=1\n")
    reads = [
        call("read", path=f"skill:{path}")
        for path in ("release", "release/steps.md", "release/.env", "release/../../x", "relase")
    ]
    model.will(reads, "Done.")

    pal("ask", "ship it")

    assert "release: Cut a release." in model.requests[0].system
    assert "Tag version" not in model.requests[0].text
    told = ["Tag version", "First, bump it.", "no file .env that may be read", "outside", "Did you mean release?"]
    assert [words in result for words, result in zip(told, model.requests[1].tool_results, strict=True)] == [True] * 5


def test_it_is_called_by_name_and_the_projects_wins(pal, model, skill):
    skill("release", RELEASE.replace("Tag", "At home, tag"), in_home=True)
    skill("release", RELEASE)

    pal("ask", "/release 1.2")

    assert "\nTag version 1.2, as steps.md says.\n" in model.requests[0].last
    assert model.requests[0].last.count("Tag version") == 1
    assert model.requests[0].system.count("Cut a release.") == 1


def test_one_may_be_for_the_user_alone(pal, model, skill):
    skill("release", RELEASE.replace("\n---", "\ndisable-model-invocation: true\n---"))
    model.will(call("read", path="skill:release"))

    pal("ask", "ship it")
    pal("ask", "/release 2")

    assert "<skills" not in model.requests[0].system
    assert "Only the user" in model.requests[1].tool_results[0]
    assert "Tag version 2" in model.requests[2].last


@pytest.mark.parametrize(
    "text",
    [
        RELEASE.replace("\n", "\r\n").encode("utf-8-sig"),
        RELEASE.encode("utf-16"),
        RELEASE.replace("name: release\n", ""),
        RELEASE.replace("Cut a release.", ">\n  Cut a\n  release."),
        RELEASE.replace("Cut a release.", "Cut a release. Use when: asked"),
    ],
    ids=["windows", "utf-16", "no name", "folded", "colon"],
)
def test_it_reads_as_people_save_it(pal, model, skill, text):
    skill("release", text)

    pal("ask", "hello")

    assert "release: Cut a release." in model.requests[0].system


@posix_only
def test_a_faulty_one_is_named_and_the_others_work(pal, model, skill):
    skill("release", RELEASE)
    skill("bare", "Just text.")
    skill("vague", "---\nname: vague\n---\nText.")
    (link := skill("linked", "")).unlink()
    link.symlink_to(pal.write("../private.md", RELEASE.replace("release", "private")))

    said = pal("ask", "hello").err

    assert ["must begin with its name" in said, "has no description" in said, "outside the project" in said] == [
        True
    ] * 3
    assert "private" not in model.requests[0].system
    assert "release: Cut" in model.requests[0].system
