"""Typing: keys, pastes, history, completion and attachments."""

import pytest
from docx import Document
from PIL import Image

from support.driver import wait_until
from support.terminal import DOWN, ENTER, ESC, SHIFT_TAB, TAB, UP, ctrl

KEY = "sk-proj-Zq8Lm2Xv9Rt4Bn7Kp1Wc6Yd3Hf5Js0GaQ2"


def sent(term, model):
    count = len(model.requests)
    term.press(ENTER)
    wait_until(lambda: len(model.requests) > count)
    term.until(lambda: term.text.count("\nused ") > count and term.is_idle)
    return model.requests[-1].last


def test_tab_and_shift_tab_cycle(model, session):
    term = session()
    for agent in ("Build", "Plan", "Ask", "Build"):
        term.press(TAB)
        term.until(lambda agent=agent: term.bar.startswith(f"  {agent} ·"))
    for level in ("none", "basic", "plus", "semi", "none"):
        term.press(SHIFT_TAB)
        term.until(lambda level=level: f"· {level} ·" in term.bar)
    model.will(("run", '{"command": "true"}'))

    term("run it")

    assert "<mode>Build" in model.requests[0].last
    assert "Commands are off at autonomy none" in model.requests[1].tool_results[0]
    assert "level semi" in term("/autonomy")


def test_new_lines(model, session):
    term = session()
    term.press("one", ESC + ENTER, "two\\", ENTER, "three", "\x1b[13;2u", "four")

    assert sent(term, model).endswith("one\ntwo\nthree\nfour")


@pytest.mark.parametrize("is_marked", [True, False], ids=["bracketed", "plain"])
def test_a_long_paste_is_one_message_that_can_be_edited(model, session, is_marked):
    lines = [f"/line {number}\tof the paste" for number in range(200)]
    term = session()

    (term.paste if is_marked else term.press)("\r".join(["first", *lines, "last"]))
    term.sees("202 lines")
    assert not model.requests
    term.press("\x7f" * 4, "edited")

    assert sent(term, model).endswith("\n".join(["first", *lines, "edited"]))


def test_the_enter_of_an_input_method_does_not_send(model, session):
    term = session()
    term.press(f"日本語{ENTER}")
    term.until(lambda: term.box.startswith("日本語"))
    term.type("です")

    assert sent(term, model).endswith("日本語です")
    assert len(model.requests) == 1


def test_clearing_the_box_and_the_screen_and_quitting(model, session):
    term = session()
    term.type("a draft")
    term.press(ESC + ESC)
    term.until(lambda: "a draft" not in term.visible)
    term.press(UP)
    term.until(lambda: term.box.startswith("a draft"))
    term.press(ctrl("d"), ctrl("c"), "?")
    term.sees("Ctrl+Space Dictate")
    term.press(ctrl("l"))
    term.until(lambda: "Dictate" not in term.visible)

    term.press(ctrl("c"), ctrl("c"))
    assert term.ended() == 0


def test_history_is_for_one_folder_and_never_holds_a_key(pal, model, session):
    term = session()
    for line in (
        "about apples",
        f"why is {KEY} refused?",
        "/set keys.groq dummy-plain",
        "/kay dummy-plain",
        "/key groq dummy-plain",
        "about pears",
    ):
        term(line)
    assert "dummy-plain" not in term.text
    term.quit()

    term = session()
    term.press(UP, UP, UP, DOWN)
    term.until(lambda: term.box.startswith("/key groq\n"))
    term.press(ctrl("c"), ctrl("r"), "appl", ENTER)
    model.requests.clear()
    assert sent(term, model).endswith("about apples")
    stored = "".join(file.read_text() for file in pal.home.glob("history/*"))
    assert ["refused" in stored, KEY in stored, "dummy-plain" in stored] == [True, False, False]

    elsewhere = session(cwd=pal.write("sub/a.py", "").parent)
    elsewhere.press(UP)
    elsewhere.type("quinces")
    assert elsewhere.box.startswith("quinces\n")


def test_the_menu(model, session):
    term = session()
    term.press(ctrl("p"))
    term.sees("/plan [TASK] Switch to Plan")
    term.type("sta")
    term.press(DOWN, ENTER)
    term.sees("Autonomy semi")
    term.until(lambda: term.is_idle)

    term.press("/tok", TAB, "h", TAB)
    term.until(lambda: term.box.startswith("/tokens help"))


def test_keys_that_a_slow_line_delivers_together_still_use_the_menu(session):
    term = session()
    term.press(f"/tok{TAB}h{TAB}")
    term.until(lambda: term.box.startswith("/tokens help"))

    term.press(f"{ctrl('p')}sta{DOWN}{ENTER}")
    term.sees("Autonomy semi")
    term.until(lambda: term.is_idle)

    term.press(f"/stat{ENTER}")
    term.sees("Did you mean")


@pytest.mark.parametrize(("typed", "meant"), [("/dfif", "diff"), ("/hlep me", "help"), ("/comapct now", "compact")])
def test_a_mistyped_command_is_never_sent(model, session, typed, meant):
    assert f"Did you mean /{meant}?" in session()(typed)
    assert not model.requests


def test_a_route_is_no_command(model, session):
    session()("/api/users returns 500")

    assert model.requests[0].last.endswith("/api/users returns 500")


def test_a_path_completes_after_an_at_sign(pal, model, session):
    pal.write("docs/my notes.md", "The harbour opens at nine.\n")
    term = session()
    term.sees("2 files")
    term.type("read @note")
    term.sees("docs/my notes.md")
    term.press(ENTER, "now")

    message = sent(term, model)

    assert message.endswith('read @"docs/my notes.md" now')
    assert "The harbour opens" in message


@pytest.mark.parametrize("form", ["'{}' ", "{}", "file://{}"], ids=["quoted", "escaped", "url"])
def test_a_dropped_document_is_converted_and_attached(pal, model, session, form):
    document, path = Document(), pal.scratch / "my lease.docx"
    document.add_paragraph("Notice is ninety days.")
    document.save(path)
    term = session()

    term.paste(form.format(str(path).replace(" ", {"'": " ", "{": "\\ ", "f": "%20"}[form[0]])))
    term.type("how long?")

    assert "Notice is ninety days." in sent(term, model)


def test_files_wait_for_the_next_message(pal, model, session):
    Image.new("RGB", (8, 8)).save(pal.scratch / "shot.png")
    pal.write("../far.txt", "From far away.")
    term = session()

    assert "Attached shot.png (an image)" in term(str(pal.scratch / "shot.png"))
    assert "Attached" in term("/file ../far.txt")
    assert "There is no file nope.txt" in term("/add nope.txt")
    assert "file of secrets" in term(f"/add {pal.write('.env', 'A=1')}")
    assert "next message ../far.txt" in term("/files")
    term("what are these?")
    term("thanks")

    assert [model.requests[-1].raw.count(each) for each in (b"image/png", b"From far away.")] == [1, 1]
    assert "sent shot.png" in term("/files")


def test_keys_can_be_bound_anew(pal, model, session):
    pal.write(pal.home / "config.yaml", "shortcuts: {send: alt+enter, agent: ctrl+t}")
    term = session()

    term.press("one", ENTER, "two", ctrl("t"), ESC + ENTER)

    assert wait_until(lambda: model.requests)[0].last.endswith("one\ntwo")
    assert "<mode>Build" in model.requests[0].last


@pytest.mark.parametrize(
    ("config", "error"),
    [
        ("{vioce: f2}", "Did you mean voice?"),
        ("{voice: hyper+x}", "no key that a terminal can send"),
        ("{voice: f2, menu: f2}", "given to two"),
        ("{voice: enter}", "No key is left"),
    ],
)
def test_a_wrong_binding_is_named(pal, session, config, error):
    pal.write(pal.home / "config.yaml", f"shortcuts: {config}")
    term = session(waits=False, columns=200)

    assert term.ended() == 2
    assert error in term.text


def test_no_color(model, session):
    model.will("# Title\n`code`\n```python\nimport os\n```")
    plain, coloured = session(NO_COLOR="1"), session()
    plain("hi")

    cells = [cell for row in plain.screen.buffer.values() for cell in row.values()]
    assert {(cell.fg, cell.bg) for cell in cells} == {("default", "default")}
    assert coloured.colour_of("ask ❯") == "cyan"
