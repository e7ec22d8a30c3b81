"""A session and its messages, whichever agent it was. `--json` prints these: only add to them."""

from typing import Literal

from msgspec import Struct

Provider = Literal["codex", "claude", "pi", "pal"]
PROVIDERS: tuple[Provider, ...] = ("codex", "claude", "pi", "pal")
# A summary is the agent's own, of what came before. Context is what its program put in as if the user had.
Role = Literal["user", "assistant", "tool", "result", "summary", "context"]


class Session(Struct, kw_only=True):
    id: str = ""
    provider: Provider = "pal"
    machine: str = ""
    title: str = ""
    first_user_message: str = ""
    last_agent_message: str = ""
    cwd: str = ""
    model: str = ""
    git_branch: str = ""
    git_origin_url: str = ""
    created_at: str = ""
    updated_at: str = ""
    tokens_used: int = 0
    messages: int = 0  # The user's and the agent's.
    path: str = ""
    problems: list[str] = []


class Hit(Session, kw_only=True):
    rank: int = 0
    score: float = 0
    signals: list[str] = []  # Why it was found.
    snippet: str = ""
    kind: Literal["session", "note", "document"] = "session"


class Message(Struct, frozen=True):
    role: Role
    text: str
    at: str = ""
    uid: str = ""  # By which a line that was written twice is known.
    files: list[str] = []  # Those that it touches, as it names them.
    edits: bool = False
