"""What is kept from the last reply of a turn: Plan's steps and files, or Build's checks and commit subject."""

import contextlib
import re
from collections.abc import Iterator, Sequence

from pal.base.errors import PalError
from pal.base.json_text import json_or
from pal.base.text import estimate_tokens
from pal.context.loaded import loaded_items, text_of
from pal.engine.advising import fast_checks
from pal.engine.run import Run
from pal.store.events import (
    CheckEnded,
    Event,
    Loaded,
    ModelReplied,
    Planned,
    RunEnded,
    StepBuilt,
    Suggested,
    ToolFinished,
    UserMessage,
    after_latest,
    latest,
    opens_turn,
)
from pal.store.parts import LoadedItem

MAX_STEPS = 100
MAX_AUTO_LOADED = 10
_STEP = r"(?i) {0,1}(#+ *)?\**(?:step +)?(\d{1,3})[.):]\**\s+(.*)"
_FILE_NAME = r"[\w./-]+\.\w+|\w+file\b"
_LABELLED = r"(?im)^[ \t>*-]*{}\**:\**[ \t]*(.*)$"


def products(run: Run) -> Iterator[Event]:
    thread = run.thread
    asked = next(filter(opens_turn, reversed(thread.conversation)), None)
    turn = after_latest(thread.conversation, UserMessage)
    last = latest(turn, ModelReplied)
    if not (asked and last) or RunEnded("done") in turn or asked.agent != run.agent.name:
        return
    if run.agent.keeps_steps:
        steps = parse_steps(last.reply.text)
        # In a follow-up, a list that names no file is an answer, such as of risks.
        if steps and (latest(thread.conversation, Planned) is None or re.search(_FILE_NAME, "\n".join(steps))):
            yield Planned(steps)
        if run.rights.auto_context and (items := _named_files(run, last.reply.text)):
            yield Loaded(items)
    if "stage" in run.agent.effects and thread.ledger.staged:
        checks, failed = parse_checks(last.reply.text), latest(thread.conversation, CheckEnded)
        # Never in an unattended repair, where Build could swap a check that fails for one that passes.
        replaces = failed.command if checks and not asked.errand and failed and failed.outcome == "failed" else ""
        if thread.ledger.turn_has_staged and not (replaces or (asked.errand and asked.errand.kind == "repair")):
            changed = [path for path, change in thread.ledger.staged.items() if change.new]
            checks = list(dict.fromkeys([*checks, *_left_failing(run, turn), *fast_checks(run.project, changed)]))
        yield Suggested(checks, _summary(run, asked, last.reply.text), replaces)
    is_stuck = last.reply.text.rstrip().endswith("?") or any(isinstance(e, ToolFinished) and e.failed for e in turn)
    if asked.errand and asked.errand.kind == "step" and (thread.ledger.turn_has_staged or not is_stuck):
        yield StepBuilt(asked.errand.number)


def _left_failing(run: Run, turn: Sequence[Event]) -> list[str]:
    """With nobody to see that Build ended on a failing test, the apply must."""
    if not run.project.is_unwatched:
        return []
    from pal.sandbox.command_rules import is_check

    commands, failed = dict[str, str](), dict[str, bool]()
    for event in turn:
        if isinstance(event, ModelReplied):
            given = {call.id: json_or(call.arguments, None) for call in event.reply.calls if call.name == "run"}
            commands = {name: str(each.get("command")) for name, each in given.items() if isinstance(each, dict)}
        elif isinstance(event, ToolFinished) and event.call_id in commands:
            failed[commands[event.call_id]] = re.match("exit code [^0]", event.summary) is not None
    return [command for command, has_failed in failed.items() if has_failed and is_check(command)]


def parse_steps(text: str) -> list[str]:
    """The longest list that counts up from 1. A step takes in what is indented, fenced or under its heading."""
    lists: list[list[list[str]]] = []
    is_open = is_fenced = is_heading = after_gap = False
    for line in text.split("\n"):
        match = None if is_fenced else re.match(_STEP, line)
        is_subordinate = match is not None and is_open and is_heading and not match[1]
        if match and not is_subordinate and int(match[2]) in (1, len(lists[-1]) + 1 if lists else 1):
            lists += [[]] if int(match[2]) == 1 else []
            lists[-1].append([match[3].replace("**", "")])
            is_open, is_heading = True, bool(match[1])
        elif is_open:
            belongs = is_fenced or not after_gap or not line[:1].strip() or line.startswith(("```", "- ", "* "))
            is_open = (is_fenced or not line.startswith("#")) and (belongs or is_heading)
            lists[-1][-1] += [line] * is_open
        is_fenced ^= line.lstrip().startswith("```")
        after_gap = not line.strip()
    return ["\n".join(step).strip() for step in max(lists, key=len, default=[])][:MAX_STEPS]


def parse_checks(text: str) -> list[str]:
    """Each `Check:` line's commands; under a bare one, those of a list or code block."""
    commands = []
    for match in re.finditer(_LABELLED.format("checks?"), text):
        below = re.match(r"\s*```.*\n((?s:.*?))```|((?:\n[ \t]*[-*] .*)+)", text[match.end() :])
        lines = [match[1]] if match[1].strip() or not below else (below[1] or below[2]).strip().split("\n")
        for line in (line.strip().removeprefix("$ ").removeprefix("- ").removeprefix("* ") for line in lines):
            commands += _commands_in(line)
    return list(dict.fromkeys(commands))


def _commands_in(line: str) -> list[str]:
    """Prose is no command: run as one, it would fail and roll a good change back."""
    if quoted := re.match(r"(?i)(?:run )?`([^`]+)`((?:(?:,|;| and| then)+ `[^`]+`)*)", line):
        return [quoted[1].strip(), *re.findall("`([^`]+)`", quoted[2])]
    is_prose = re.match(r"[A-Z][a-z]*\b(?!=)|(none|n/a|no|nothing|that|the)\b|[#(-]", line) or re.search(
        r"[^ ./]\.$", line
    )
    return [re.sub(r" \([a-z][a-z ,]+\)$", "", line)] if line and not is_prose else []


def _summary(run: Run, asked: UserMessage, reply: str) -> str:
    ledger = run.thread.ledger
    is_repair = asked.errand is not None and asked.errand.kind == "repair"
    if not ledger.turn_has_staged or (is_repair and ledger.pending.summaries):
        return ""
    if (subject := re.search(_LABELLED.format("commit(?: message)?"), reply)) and subject[1].strip(" `\"'*"):
        return subject[1].strip(" `\"'*")
    request = re.sub(r"^Build step \d+, and no other: |(?<!\S)@(?=\S)", "", asked.text).strip().partition("\n")[0]
    request = re.sub(r"^The command (`.*`) fails\. .*", r"Make \1 pass", request)
    return request[:1].upper() + request[1:].rstrip(".")


def _named_files(run: Run, reply: str) -> list[LoadedItem]:
    """Large files are left to the search, which sends only the parts that matter."""
    workspace, room = run.thread.workspace, run.budgets.loaded // 4
    files, known = workspace.with_staged(run.project.index.last_files()), loaded_items(run.thread.events)
    items: list[LoadedItem] = []
    for name in list(dict.fromkeys(re.findall(_FILE_NAME, reply)))[:200]:
        name = name.removeprefix("./")
        matches = [name] if name in files else [path for path in files if path.endswith(f"/{name}")]
        if len(matches) == 1 and matches[0] not in known and len(items) < MAX_AUTO_LOADED:
            item = known[matches[0]] = LoadedItem("file", matches[0], is_automatic=True)
            with contextlib.suppress(PalError):
                if (tokens := estimate_tokens(text_of(item, workspace))) <= room:
                    room -= tokens
                    items.append(item)
    return items
