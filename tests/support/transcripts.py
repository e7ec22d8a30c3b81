"""Transcripts as Codex, Claude Code and Pi write them."""

import json
import os
import time
import uuid

AT = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(time.time() - 86_400))


def write(path, lines, age=3600, mode="w"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open(mode, encoding="utf-8", newline="") as file:
        file.writelines(line if isinstance(line, str) else f"{json.dumps(line)}\n" for line in lines)
    os.utime(path, (time.time() - age,) * 2)
    return path


def codex_line(kind, **payload):
    return {"timestamp": AT, "type": kind, "payload": payload}


def codex_says(role, text):
    """In both channels."""
    part = {"type": "input_text" if role == "user" else "output_text", "text": text}
    return [
        codex_line("response_item", type="message", role=role, content=[part]),
        codex_line("event_msg", type="user_message" if role == "user" else "agent_message", message=text),
    ]


def codex(pal, name, asked, answered, *, cwd=None, edits="", origin="", age=3600):
    patch = f"*** Begin Patch\n*** Update File: {edits}\n@@\n-a\n+b\n*** End Patch"
    lines = [
        codex_line("session_meta", id=name, cwd=str(cwd or pal.folder), git={"repository_url": origin}),
        codex_line("turn_context", model="gpt-5"),
        codex_says("user", "<environment_context>\n<cwd>/x</cwd>\n</environment_context>")[0],
        *codex_says("user", asked),
        *[codex_line("response_item", type="custom_tool_call", name="apply_patch", input=patch)] * bool(edits),
        *codex_says("assistant", answered),
    ]
    return write(pal.home.parent / f".codex/sessions/2026/03/01/rollout-{name}.jsonl", lines, age)


def claude_line(role, content, cwd="/work", **more):
    facts = {"uuid": str(uuid.uuid4()), "sessionId": "claude-1", "cwd": str(cwd), "timestamp": AT}
    return {"type": role, **facts, "message": {"role": role, "content": content}, **more}


def claude(pal, lines, name="claude-1", **how):
    return write(pal.home.parent / f".claude/projects/-some-folder/{name}.jsonl", lines, **how)


def pi(pal, messages):
    entries = [{"type": "message", "timestamp": AT, "message": message} for message in messages]
    header = {"type": "session", "id": "pi-1", "cwd": str(pal.folder), "timestamp": AT}
    return write(pal.home.parent / ".pi/agent/sessions/--work--/1.jsonl", [header, *entries])


def said(pal, name, roles=("user", "assistant")):
    shown = pal("sessions", "show", name, "--transcript", "--json").json["transcript"]
    return [each["text"] for each in shown if each["role"] in roles]


def found(pal, *args, **how):
    return [each["id"] for each in pal("sessions", *args, "--json", **how).json["sessions"]]
