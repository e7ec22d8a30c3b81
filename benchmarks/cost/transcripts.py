"""Replay pi's recorded coding sessions through Pal's engine, and bill both Pal and plain append-only history.

    python benchmarks/cost/transcripts.py PI_MONO_CLONE

The model's replies and the tools' results are the recorded ones, at their recorded times. Needs tiktoken.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from pathlib import Path

import msgspec

from pal.base.markup import block
from pal.base.text import split_lines
from pal.sandbox.command_rules import prints_a_log
from pal.store.events import Compacted
from pal.tools.catalog import TOOLS
from pal.tools.tool import ToolResult

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support.billing import Bill, BillingServer, parts_of
from support.conversation import conversation
from support.model_server import Turn, call

FIXTURES = "packages/coding-agent/test/fixtures"
WINDOW, KEPT = 200_000, 20_000


@dataclass
class Step:
    """One recorded request, with the reply and its results."""

    at: float
    asked: str  # What the user typed before it, if anything.
    text: str
    calls: list = field(default_factory=list)  # Of a call and its result.


@cache
def encoding():
    import tiktoken  # The test of this script counts without it.

    return tiktoken.get_encoding("o200k_base")


def count(text):
    return len(encoding().encode_ordinary(text))


def text_of(message):
    content = message.get("content", message.get("output"))
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def steps_in(lines):
    entries = [entry for entry in map(json.loads, lines) if entry["type"] == "message"]
    results = {e["message"]["toolCallId"]: e["message"] for e in entries if e["message"]["role"] == "toolResult"}
    steps, typed = [], []
    for entry in entries:
        message = entry["message"]
        if message["role"] in ("user", "bashExecution"):
            typed.append(text_of(message))
        elif message["role"] == "assistant":
            made = [part for part in message["content"] if part["type"] == "toolCall" and part["id"] in results]
            calls = [as_pals(part, results[part["id"]]) for part in made]
            asked = "\n".join(typed).strip() or ("" if steps and steps[-1].calls else "continue")
            at = datetime.fromisoformat(entry["timestamp"]).timestamp()
            steps.append(Step(at, asked, text_of(message).strip() or ("" if calls else "(stopped)"), calls))
            typed = []
    return steps


def as_pals(made, result):
    """The call under Pal's names, and its result in Pal's form."""
    given, output = made["arguments"], text_of(result)
    path = re.sub(r".*/pi-mono/", "", given.get("path", ""))
    if made["name"] == "bash":
        command = given.get("command", "")
        return call("run", command=command), ToolResult(block("output", output), log=output * prints_a_log(command))
    if made["name"] == "edit":
        return call("edit", path=path, old=given.get("oldText", ""), new=given.get("newText", "")), ToolResult(output)
    if made["name"] == "write":
        return call("write", path=path, content=given.get("content", "")), ToolResult(output)
    start, limit = given.get("offset") or 1, given.get("limit")
    text, *rest = re.split(r"\n\n(?=(?:\[|\.\.\. \()[^\n]*(?:offset|more lines)[^\n]*$)", output)
    shown = block("file", text, path=path, lines=f"{start}-{start + len(split_lines(text)) - 1}")
    span = {"start": start, "end": start + limit - 1} if limit else {"start": start} if start > 1 else {}
    result = ToolResult(output if result["isError"] else "\n".join([shown, *rest]), ends_file=not rest)
    return call("read", path=path, **span), result


class Replay(BillingServer):
    def __init__(self, steps, git):
        super().__init__(Bill(count=count))
        self.steps, self.git, self.at, self.results = steps, git, 0, {}
        self.files, self.everything, self.rereads = {}, "", 0
        self.talk = self.reread_at = self.prefix = self.last = None
        self.least_kept = WINDOW
        self.will(self.answer)

    def answer(self, request):
        self.will(self.answer)
        self.prefix = self.prefix or parts_of(request.body)[0]
        step = self.steps[self.at]
        self.talk.now = max(self.talk.now, step.at)
        self.everything += step.asked
        self.requests.clear()
        self.note_what_is_kept(parts_of(request.body))
        if self.reread_at != self.at and (missing := self.missing_files(step, request)):
            self.reread_at, self.rereads = self.at, self.rereads + 1
            # As plain output, so that Pal cannot shorten it to a diff.
            self.results = {call("read", path=p): ToolResult(block("output", text)) for p, text in missing.items()}
            return Turn(calls=tuple(self.results))
        self.at += 1
        ends_turn = self.at == len(self.steps) or bool(self.steps[self.at].asked)
        self.results = {made: msgspec.structs.replace(result, ends_turn=ends_turn) for made, result in step.calls}
        for (name, arguments), result in step.calls:
            self.follow(name, json.loads(arguments), result)
        self.everything += step.text
        return Turn(step.text, tuple(made for made, _ in step.calls))

    def note_what_is_kept(self, parts):
        """How much a compacted request holds after its digest."""
        if self.last and parts[1] != self.last[1]:
            after_digest = parts[1].partition("</earlier>")[2]
            self.least_kept = min(self.least_kept, self.bill.size([after_digest, *parts[2:]]))
        self.last = parts

    def missing_files(self, step, request):
        """Those that an edit quotes a line of, which the session has shown and this request does not hold."""
        calls = (each for message in request.messages for each in message.get("tool_calls", []))
        arguments = [str(value) for each in calls for value in json.loads(each["function"]["arguments"]).values()]
        held, missing = "\n".join([request.text, *arguments]), {}
        for edit in (json.loads(arguments) for (name, arguments), _ in step.calls if name == "edit"):
            if any(line not in held and line in self.everything for line in map(str.strip, edit["old"].split("\n"))):
                text = self.files.get(edit["path"]) or self.committed(edit["path"], step.at)
                missing[edit["path"]] = text if edit["old"] in text else f"{text}\n{edit['old']}"
        return missing

    def follow(self, name, given, result):
        """Keep each file as the session last knew it."""
        self.everything += "\n".join([*map(str, given.values()), result.text])
        path = given.get("path")
        if name == "write":
            self.files[path] = given["content"]
        elif name == "read" and result.ends_file and "start" not in given and result.text.startswith("<file"):
            self.files[path] = result.text
        elif name == "edit" and path in self.files:
            self.files[path] = self.files[path].replace(given["old"], given["new"], 1)

    def committed(self, path, at):
        """As first committed after that time, or last before it; else the largest file that the session has read."""
        later = self.git("log", "--format=%H", f"--since=@{at:.0f}", "--", path).split()
        for commit in (*later[-1:], *self.git("log", "-1", "--format=%H", f"--until=@{at:.0f}", "--", path).split()):
            if text := self.git("show", f"{commit}:{path}"):
                return text
        return max(self.files.values(), key=len)

    def tool(self, name):
        def run(args, _):
            given = {key: value for key, value in msgspec.structs.asdict(args).items() if value not in (None, False)}
            return next(r for (n, a), r in self.results.items() if n == name and json.loads(a) == given)

        return msgspec.structs.replace(TOOLS[name], run=run, effect="read", command=None, paths=lambda _: ())


def append_only(steps, prefix):
    """At the window it keeps the latest tokens, and is charged neither for a summary nor for reading again."""
    bill, history = Bill(count=count), []
    for step in steps:
        history += [f"user {step.asked}"] * bool(step.asked)
        if bill.size([prefix, *history]) > WINDOW:
            while bill.size(history[1:]) >= KEPT:
                del history[0]
        bill.charge([prefix, *history], step.at)
        history.append(" ".join(["assistant", step.text, *("".join(made) for made, _ in step.calls)]))
        history += [f"tool {result.text}" for _, result in step.calls]
    return bill


def replayed(steps, git, settings):
    # With no cap on a result, since what a cap cut would have to be read in further requests.
    settings = {"context__budget": 0, "context__tool_output_tokens": 10**6, "agent__max_rounds": 10**6} | settings
    with tempfile.TemporaryDirectory() as scratch, Replay(steps, git) as server:
        (folder := Path(scratch, "project")).mkdir()
        with conversation(folder, Path(scratch, "home"), server, models__window=WINDOW, **settings) as talk:
            talk.project.tools.own |= {name: server.tool(name) for name in ("read", "edit", "write", "run")}
            server.talk, talk.now = talk, steps[0].at
            while server.at < len(steps):
                talk.now = max(talk.now, steps[server.at].at)
                asked = steps[server.at].asked.replace("@", "")
                # The commands are a stranger's. No stand-in asks for approval, so one that does is the real tool.
                if talk.say(asked, after=0, agent="build", approves=False).approval:
                    sys.exit("A recorded call reached a real tool, and was not run. The stand-ins are not in place.")
            return server, talk.events(Compacted)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clone", help="of github.com/badlogic/pi-mono, with its history")
    parser.add_argument("settings", nargs="*", metavar="SECTION__KEY=VALUE")
    args = parser.parse_args()

    def git(*words):
        return subprocess.run(["git", "-C", args.clone, *words], capture_output=True, text=True).stdout

    for name in ("before-compaction", "large-session"):
        steps = steps_in(git("show", f"HEAD:{FIXTURES}/{name}.jsonl").rstrip("\n").split("\n"))
        server, compactions = replayed(steps, git, dict(each.split("=") for each in args.settings))
        ours, plain = sum(server.bill.costs), sum(append_only(steps, server.prefix).costs)
        print(
            f"{name}: {len(steps)} requests, append-only ${plain:.2f}, Pal ${ours:.2f}, {1 - ours / plain:.1%} less;"
            f" {len(compactions)} compactions, each keeping {server.least_kept:,} tokens or more;"
            f" {server.rereads} further requests with a file"
        )


if __name__ == "__main__":
    main()
