"""Something wrong in a file."""

from typing import Literal

from msgspec import Struct

Severity = Literal["high", "medium", "low"]


class Problem(Struct, frozen=True):
    kind: Literal["syntax", "security"]
    line: int  # 1-based; 0 stands for the whole file.
    message: str  # It never quotes a secret.
    severity: Severity = "high"
    rule: str = ""

    def describe(self, path: str) -> str:
        label = "Syntax error" if self.kind == "syntax" else f"Security ({self.severity})"
        return f"{label}: {path}{f':{self.line}' if self.line else ''}: {self.message}"
