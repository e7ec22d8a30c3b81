"""What a request holds is not sent again, and output is cut to what matters."""

import re
import sys

from support.model_server import call

BIG = "".join(f"def step_{number}(value):\n    return value + {number}\n\n\n" for number in range(60))
READ = call("read", path="big.py")
FULL = ("--build", "--autonomy", "full")


def script(pal, source):
    pal.write("script.py", source)
    return call("run", command=f'"{sys.executable}" script.py')


def test_a_second_read_is_a_reference_and_then_a_diff(pal, model):
    pal.write("big.py", BIG)
    edit = call("edit", path="big.py", old="value + 30\n", new="value * 30\n    # twice\n")
    model.will(READ, READ, call("read", path="big.py", start=41, end=120), edit, READ, READ)

    pal("ask", "--build", "hello")

    first, again, part, _, changed, once_more = model.requests[-1].tool_results
    assert BIG.rstrip() in first
    assert again == '<unchanged path="big.py" lines="1-240">\nAs shown above.\n</unchanged>'
    assert part.startswith('<unchanged path="big.py" lines="41-120">')
    assert changed.startswith('<diff path="big.py" lines="1-241" was="1-240">\n@@ -120,5 +120,6 @@')
    assert "-    return value + 30\n+    return value * 30\n+    # twice\n" in changed
    assert once_more.startswith('<unchanged path="big.py" lines="1-241">')


def test_an_attachment_is_not_read_or_attached_twice(pal, model):
    pal.write("big.py", BIG)
    model.will(READ)
    pal("ask", "see @big.py")
    pal("ask", "-c", "and @big.py")
    pal.write("big.py", BIG.replace("+ 7\n", "- 7\n"))
    pal("ask", "-c", "and now @big.py")

    assert model.requests[-1].text.count("def step_50") == 1
    assert "+    return value - 7" in model.requests[-1].last


def test_only_the_lines_beyond_an_excerpt_are_read(pal, model):
    pal.write("big.py", BIG)
    model.will(READ)

    pal("ask", "see @big.py:1-160")

    assert [model.requests[-1].text.count(f"def step_{n}(") for n in (3, 55)] == [1, 1]


def test_a_test_run_is_cut_to_its_failures_and_the_rest_can_be_read(pal, model):
    run = script(
        pal,
        "for n in range(300): print(f'tests/test_a.py::test_{n} ' + ('FAILED' if n == 150 else 'PASSED'))\n"
        "print('E   assert 1 == 2'); print('1 failed, 299 passed')",
    )
    model.will(run, lambda request: call("read", path=re.search(r"output:\w+", request.last)[0], start=10, end=10))

    pal("ask", *FULL, "test it")

    cut, rest = model.requests[-1].tool_results
    assert "[150 passing lines cut: 1-150]\ntests/test_a.py::test_150 FAILED\n" in cut
    assert "E   assert 1 == 2\n1 failed, 299 passed" in cut
    assert len(cut) < 400
    assert "test_9 PASSED" in rest


def test_a_piped_log_is_cut_too(pal, model):
    lines = [f"2026-01-05 10:00:{n % 60:02} INFO served request {n}" for n in range(400)]
    lines[200] = "2026-01-05 10:03:20 ERROR disk is full"

    pal("ask", "why, and what of request 333?", stdin="\n".join(lines))

    assert f"{lines[199]}\n{lines[200]}\n{lines[201]}" in model.requests[0].last
    assert lines[333] in model.requests[0].last
    assert "request 100" not in model.requests[0].last


def test_what_a_command_or_a_pipe_shows_again_is_a_reference(pal, model):
    pal.write("big.py", BIG)
    model.will(script(pal, "print(open('big.py').read())"))
    pal("ask", *FULL, "see @big.py")
    pal("ask", "-c", "and this", stdin=BIG)

    assert model.requests[-1].text.count("def step_50") == 1


def test_the_same_call_is_nudged_and_then_paused(pal, model):
    run = script(pal, "for n in range(40): print('the answer is not', n)")
    model.will(*[run] * 5, "I give up.")

    paused = pal("ask", *FULL, "try", code=3)

    results = model.requests[-1].tool_results
    assert ["very call" in each for each in results] == [False, False, True, True]
    assert ["same as shown above" in each for each in results] == [False, True, True, True]
    assert "4 times, with the same result" in paused.err
    assert pal("deny").out == "I give up.\n"


def test_the_same_failing_call_too(pal, model):
    model.will(*[call("edit", path="stats.py", old="absent", new="x")] * 5)

    pal("ask", "--build", "try", code=3)

    assert len(model.requests) == 5


def test_similar_edits_and_the_same_check_between_them_run_on(pal, model):
    for number in range(30):
        pal.write(f"m{number}.py", "x = 1\n")
    model.will(*([call("edit", path=f"m{n}.py", old="1", new="2"), call("read", path="stats.py")] for n in range(30)))

    pal("ask", "--build", "change them all")

    assert len(pal.staged) == 30
    assert "very call" not in model.requests[-1].text
