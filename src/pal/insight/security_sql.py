"""SQL with a value formatted into it.

The statement is judged where it is written, as it is often run far from there. Table and column names cannot be
parameters, so code has reason to format them in, and only the places of values count.
"""

import re

from pal.index.blanking import CLOSE, HOLE, HOLE_END, OPEN
from pal.insight.security_sites import REACH, Site, Value

_GAP = "\0"  # Stands for a value that is put in.
_STATEMENT = re.compile(
    r"(?is)\A[\s(]*+(?:(?:with|select)\s.*\sfrom\s|insert\s+(?:\w+\s+){0,2}into\s|update\s+\S+\s+set\s|delete\s+from\s"
    r"|(?-i:WHERE|AND|OR)\s+[\w.]+\s*(?:[=<>]|like\s|in\s))"
)
_VALUE_PLACE = re.compile(
    rf"(?i)(?:[=<>]|\bi?like|\bbetween)\s*+['\"%]*+{_GAP}(?!\.)|'%?{_GAP}%?'|\bvalues\s*\({_GAP},"
)
_FORMAT_CALL = re.compile(r"(?:printf|[fF]ormat!?)\((?:[^()«]{0,60},)?\s*+\Z")
_FORMAT_AFTER = re.compile(r"[\s)]*+(?:%|\.format(?:ted)?\()")
_PLACEHOLDER = re.compile(r"%(?:\(\w+\))?[sv]|\{\w*\}")
_TAG = re.compile(r"(?:[\w>]|Interpolated\w{0,9}\(\s*|(?:FromSql|ExecuteSql|SqlQuery)(?:Async|<\w+>)?\(\s*)\Z")
_OPERAND = re.compile(r"[\s\\]*+(?:\+|\.(?![a-z]))\s*+([\w$](?:[\w$]|\.(?=\w)|->|\([^()]*+\)|\[[^\[\]]*+\])*+)")
_JOINT = re.compile(rf"[\s\\]*+[+.]?\s*+(?={OPEN})")
_EDGE = re.compile(f"[{OPEN}{CLOSE}{HOLE}{HOLE_END}]")
_OPENING = re.compile(r"""<<\S+|[A-Za-z$@#]{0,3}+["'`]{1,3}""")


def is_built_sql(site: Site) -> bool:
    start = site.code.rfind(OPEN, max(site.start - 60, 0), site.start)
    if start < 0 or CLOSE in site.code[start : site.start]:
        return False
    before = site.code[max(start - 100, 0) : start]
    if before.rstrip(" \n\t\\+.").endswith(CLOSE):  # It was judged with the string that it continues.
        return False
    if site.text[start] in "`$" and _TAG.search(before):  # sql`...` and its like make parameters of their values.
        return False
    text, code = site.text[start : start + REACH], site.code[start : start + REACH]
    statement, end = _joined(text, code)
    quotes_values = before.rstrip().endswith("SQL(")  # As psycopg's SQL.format() does.
    if _FORMAT_CALL.search(before) or (_FORMAT_AFTER.match(code, end) and not quotes_values):
        statement = _PLACEHOLDER.sub(_GAP, statement)
    return bool(_STATEMENT.match(statement) and _VALUE_PLACE.search(statement))


def _joined(text: str, code: str) -> tuple[str, int]:
    """The strings and values that are joined from the start of `text`, and where they end."""
    statement, at = "", 0
    while True:
        if operand := _OPERAND.match(code, at):
            statement += _put_in(operand[1])
            at = operand.end()
        elif joint := _JOINT.match(code, at):
            contents, at = _contents(text, code, joint.end())
            statement += contents
        else:
            return statement, at


def _contents(text: str, code: str, start: int) -> tuple[str, int]:
    opening = _OPENING.match(text, start)
    contents, depth, at = "", 0, opening.end() if opening else start + 1
    for edge in _EDGE.finditer(code, start):
        depth += 1 if edge[0] in (OPEN, HOLE) else -1
        if depth == 0:
            return contents + text[at : edge.start()], edge.end()
        if depth == 2 and edge[0] == HOLE:
            contents, at = contents + text[at : edge.start()], edge.end()
        elif depth == 1 and edge[0] == HOLE_END:
            contents, at = contents + _put_in(text[at : edge.end()].strip("{}")), edge.end()
    return contents + text[at:], len(code)


def _put_in(expression: str) -> str:
    is_harmless = re.search(r"(?i)placeholder|param_?(?:index|style)|\A(?:int|len)\(", expression)
    return _GAP if Value(expression, expression).is_open and not is_harmless else "0"
