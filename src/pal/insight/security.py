"""Common security mistakes in source code, found by the rules in security_rules.py."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator

from pal.base.files import MEGABYTE
from pal.base.problems import Problem
from pal.documents.formats import suffix_of
from pal.index.blanking import mask
from pal.index.kinds import Kind, kind_of
from pal.index.languages import language_of
from pal.insight.security_rules import rules_for
from pal.insight.security_sites import Rule, Site

MAX_CHARACTERS = 2 * MEGABYTE  # The rest of a larger file is not scanned.
MAX_SITES = 1000  # For each rule's word in one file. A site takes bounded time, so a file takes linear time.

_FAMILIES = {"typescript": "javascript", "tsx": "javascript", "cpp": "c", "kotlin": "java", "scala": "java"}
_PAGES = {"vue", "svelte", "astro"}
_WORKFLOW = re.compile(r"(^|/)(\.github/workflows/[^/]+|action)\.ya?ml$")
_DOCKERFILE = re.compile(r"(docker|container)file(\.(?!md$|dockerignore$)[\w.-]+)?$|.*\.dockerfile$", re.IGNORECASE)
_SCRIPT = re.compile(r"<script\b[^<>]*+>([\s\S]*?)(?:</script>|\Z)")
_STEP = re.compile(r"([ -]*+)(run|script):")
_INTERPRETER = re.compile(r"#!.{0,40}?\b(?:(python)|(node)|(ruby)|(?:ba|z|da)?sh\b)")


def security_problems(path: str, text: str) -> list[Problem]:
    """In line order, and one for each rule on a line."""
    return [problem for problem, _ in _findings(path, text)]


def new_security_problems(path: str, before: str | None, after: str) -> list[Problem]:
    """Those that the edit introduced. `before` is None for a new file."""
    findings = _findings(path, after)
    if not findings or not before:
        return [problem for problem, _ in findings]
    old = Counter((problem.rule, code) for problem, code in _findings(path, before))
    added = []
    for problem, code in findings:
        old[problem.rule, code] -= 1
        if old[problem.rule, code] < 0:
            added.append(problem)
    return added


def _findings(path: str, text: str) -> list[tuple[Problem, str]]:
    """Each with its code, less the spacing, by which it is known again after a move or a reformat."""
    language, text = _language(path, text), text[:MAX_CHARACTERS]
    rules = [rule for rule in rules_for(_FAMILIES.get(language, language)) if rule.may_match(text)]
    if not rules:
        return []
    code = _mask(language, path, text)
    sites = [(rule, site) for rule in rules for site in _sites(rule, text, code)]
    if not sites:
        return []
    starts = [0, *(found.end() for found in re.finditer("\n", text))]
    silenced = {
        bisect_right(starts, found.start())
        for found in re.finditer(r"nosec\b", text)
        if code[found.start()] == " "  # Only a comment is blank in the mask.
    }
    is_test = kind_of(path) == Kind.TEST
    findings: dict[tuple[int, str], tuple[Problem, str]] = {}
    for rule, site in sites:
        line, last = bisect_right(starts, site.start), bisect_right(starts, site.last)
        if silenced.isdisjoint(range(line, last + 1)):
            problem = Problem("security", line, rule.message, "low" if is_test else rule.severity, rule.name)
            findings.setdefault((line, rule.name), (problem, site.fingerprint))
    return [findings[key] for key in sorted(findings)]


def _sites(rule: Rule, text: str, code: str) -> Iterator[Site]:
    for word in rule.words.split():
        for count, (start, end) in enumerate(_places(rule, word, text, code)):
            if count == MAX_SITES:
                break
            if rule.holds(site := Site(text, code, start, end)):
                yield site


def _places(rule: Rule, word: str, text: str, code: str) -> Iterator[tuple[int, int]]:
    for start, end in rule.places(word, text):
        if code[start] != " " and (rule.in_strings or code[start] == text[start]):
            yield start, end


def _language(path: str, text: str) -> str:
    if path.endswith((".min.js", ".pyi", ".d.ts")):  # Generated, or only declarations.
        return ""
    if language := language_of(path):
        return language.name
    if suffix_of(path) in _PAGES:
        return "javascript"
    if _WORKFLOW.search(path):
        return "workflow"
    if _DOCKERFILE.match(path.rpartition("/")[2]):
        return "dockerfile"
    if not suffix_of(path) and (found := _INTERPRETER.match(text)):
        return ("bash", "python", "javascript", "ruby")[found.lastindex or 0]
    return ""


def _mask(language: str, path: str, text: str) -> str:
    if language == "workflow":
        return _only(text, _steps(text), "bash")
    if language == "dockerfile":
        return mask("bash", text) or ""
    if suffix_of(path) in _PAGES:
        return _only(text, (found.span(1) for found in _SCRIPT.finditer(text)), language)
    return mask(language, text) or ""


def _only(text: str, spans: Iterator[tuple[int, int]], language: str) -> str:
    """The mask of a file in which only these spans are code."""
    pieces, at = [], 0
    for start, end in spans:
        pieces += [" " * (start - at - 1), "\n" * (start > at), mask(language, text[start:end]) or ""]
        at = end
    return "".join([*pieces, " " * (len(text) - at)])


def _steps(text: str) -> Iterator[tuple[int, int]]:
    """The values of a workflow's `run` and `script` keys."""
    start, indent, at = None, 0, 0
    for line in text.split("\n"):
        if start is not None and line.strip() and len(line) - len(line.lstrip()) <= indent:
            yield start, at
            start = None
        if start is None and (found := _STEP.match(line)):
            start, indent = at + found.end(), len(found[1])
        at += len(line) + 1
    if start is not None:
        yield start, len(text)
