"""Taking a question apart: its title, prose and code, and the names, files and stack frames in it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pal.index.kinds import Kind
from pal.index.words import phrases_in, tails, terms_in, words_in

MAX_QUERY_CHARACTERS = 20_000
_LONGEST_TITLE = 300
_SMALL_TALK = frozenset(
    terms_in(
        """after again all any before both bye cheers cool explain fine fix from go good goodbye great hello hey hi lot
        more morning most nice no not now ok okay once only other perfect please say sorry sure tell thank thanks thx
        wrong yes"""
    ).split()
)
_LONGEST_QUESTION = 250  # Characters.
_LONGEST_FOLLOW_UP, _MOST_LOOKED_BACK, _FOLLOW_UP_WEIGHT = 6, 6, 3
_SHORTEST_TASK = 5  # Words.
_ASKS = re.compile(r"\?\s*$|^(wh\w+|how|is|are|do|does|explain|show|find|list|describe|tell)\b", re.IGNORECASE)
_CONTINUES = re.compile(r"\s*(ok(ay)?\W+)?(and|but|or|also|same|(what|how) about|what if|why not)\b", re.IGNORECASE)
_POINTS_BACK = re.compile(
    r"\b(it|its|they|them|those|these|there too|instead|that one)\b"
    r"|\b(this|that)\W*$|\b(is|does|was|did) (this|that)\b",
    re.IGNORECASE,
)
_WHOLE = r"(this|the|my|our) (whole )?(project|repo|repository|code ?base|code|app|application|library|package|folder)"
_ABOUT_PROJECT = re.compile(
    r"(please |can you |could you )?("
    rf"(what('s| is| does)|explain|describe|summari[sz]e|tell me about|how (is|does)|walk me through) {_WHOLE}"
    r"( (do|about|for|work|organi[sz]ed|structured|laid out|to me))?"
    r"|(what('s| is)|explain|describe|give me|show me) (the |an? )?(\w+ )?(overview|tour|architecture|structure|layout)"
    rf"( of {_WHOLE})?)\W*",
    re.IGNORECASE,
)
_CODE_HINT = re.compile(r"^where\b|\bhow does\b|\b(implement\w*|defined|function|class|method|code)\b", re.IGNORECASE)
_CUES = {
    Kind.TEST: re.compile(
        r"\b(tested|test_\w+|(which|what|any|the|a|an|unit|integration|failing|add|write) (\w+ )?(tests?|specs?)"
        r"(?! (runner|client|command|database|suite|framework|server))|(tests?|specs?) (for|of|that|cover\w*))\b",
        re.IGNORECASE,
    ),
    Kind.DOCUMENT: re.compile(
        r"\b(docs|documentation|documented|readme|changelog|release notes|tutorial|guide|handbook|according to"
        r"|(the|this|which|what) (document|manual|pdf|report|slides?|spreadsheet|paper|contract))\b",
        re.IGNORECASE,
    ),
}
# These pick a kind of file, and say nothing about which of them is meant.
_KIND_WORDS = re.compile(
    r"\b(tests?|tested|specs?|cover(s|ed)?|docs|documentation|documented|according)\b", re.IGNORECASE
)
# About the conversation, not the project.
_CHAT = re.compile(
    r"\bhow are you( today| doing)?\b|^(can you |please )?(make (it|that|this) (shorter|longer|simpler|clearer)"
    r"|(try|say (it|that)) again|continue|keep going|carry on|go ahead|do it)( please)?\W*$",
    re.IGNORECASE,
)
_HIDDEN = re.compile(r"<!--.*?-->", re.DOTALL)
_LINK = re.compile(r"https?://[^\s)>\]]+")
_CODE_LINE = re.compile(
    r"\s*(>>>|\.\.\.|\$ |In \[|Out\[|@|from \S+ import|import |File \")|\t| {2}|.*([;{}(,]$|\w = |^\S+\(.*\)$)"
)
_BACKTICKS = re.compile(r"`([^`\n]+)`")
_GUTTER = re.compile(r"^(\s*(-+>)?\s*\d+\s|[+>-]|E )")  # Of a diff, or of a traceback's source lines.
_STATEMENT = re.compile(r"^(?=.{16,200}$).*[(=\[]")
_MOST_CODE_LINES = 60
_PAIR = re.compile(r"\b([a-z]+)[ -](?=([a-z]{2,})\b)")
_NAME = re.compile(r"[`.]?[A-Za-z_$][\w$]*(?:(?:\.|::|#|->)[A-Za-z_$][\w$]*)*\(?", re.ASCII)
_JOINT = re.compile(r"\.|::|#|->")
_CODE_LIKE = re.compile(r"[_.:#`(]|[a-z][A-Z]|[A-Z]{2}[a-z]")
_MENTION = re.compile(r"(?<![\w@-])([\w@-]+(?:(?:[./\\]|::)[\w@-]+)+)(?:(?::|#L|\", line |\()(\d{1,6}))?", re.ASCII)
# Python and IPython print the innermost frame last; the others print it first.
_FRAME_LAST = re.compile(
    r'File "?(?P<path>[^"\s,:]+(?::[^"\s,:\d][^"\s,]*)?)"?(?:, line |:)(?P<line>\d{1,6}),? in (?P<name>[\w.]+)?'
    r"|^\s*(?P<path2>\S+\.py)(?::(?P<line2>\d{1,6}):)? in (?P<name2>\w+)?",
    re.MULTILINE,
)
_FRAME_FIRST = re.compile(
    r"^\s*(?:(?:at|from|#\d+) (?:async )?(?:(?P<name>[\w.$<>]+) ?\()?|\t|.*panicked at .*?)"
    r"(?P<path>[^\s():']+\.\w+)[:(](?P<line>\d{1,6})",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Mention:
    """What may be a file: `app/models.py`, `app.models.User`, or a stack frame."""

    parts: tuple[str, ...]
    line: int = 0
    function: str = ""


@dataclass(frozen=True)
class Question:
    title: Counter[str]  # Terms, of the first line.
    prose: Counter[str]
    code: Counter[str]
    quoted: Counter[str]  # In backticks.
    joined: Counter[str]  # Neighbouring words as one name: "login view" may be LoginView or loginview.
    title_names: dict[str, bool]  # Each says whether it is written like code: `bulk_create`, `Query.get`, `mean()`.
    prose_names: dict[str, bool]
    code_names: dict[str, bool]
    code_lines: list[str]  # Which a file may hold word for word.
    mentions: list[Mention]
    frames: list[Mention]  # Innermost first.
    phrases: frozenset[str]
    is_report: bool  # Long, as an issue or a log is.
    is_task: bool  # It reports a fault or asks for a change, which may touch several places.
    is_about_project: bool  # As a whole.
    asks_for: frozenset[Kind]
    hints_at_code: bool
    own_names: dict[str, bool]  # In a follow-up, without those that it borrows.
    new_words: frozenset[str] = frozenset()  # What a follow-up adds.

    @cached_property
    def terms(self) -> Counter[str]:
        return self.title + self.prose + self.code

    @cached_property
    def names(self) -> dict[str, bool]:
        return dict.fromkeys(self.code_names, True) | self.prose_names | self.title_names

    @cached_property
    def words(self) -> set[str]:
        return {term for term in self.terms if "_" not in term}


def parse_question(text: str, earlier: Sequence[str] = ()) -> Question:
    """A follow-up such as "and on PostgreSQL?" takes in the last message that stood by itself."""
    question = _parse(text)
    if not (_leans_back(text, question) and (question.terms or question.asks_for)):
        return question
    for before in reversed(earlier[-_MOST_LOOKED_BACK:]):
        topic = _parse(before)
        if topic.terms and not (_leans_back(before, topic) and before != earlier[0]) and not topic.is_about_project:
            return replace(
                topic,
                title=topic.title + Counter(dict.fromkeys(question.terms, _FOLLOW_UP_WEIGHT)),
                title_names=topic.title_names | question.title_names,
                mentions=question.mentions or topic.mentions,
                is_report=False,
                is_task=question.is_task,
                asks_for=question.asks_for,
                own_names=question.own_names,
                new_words=frozenset(question.words - topic.words),
            )
    return question


def _leans_back(text: str, question: Question) -> bool:
    is_short = len(question.words) <= _LONGEST_FOLLOW_UP and not question.is_about_project
    names_code = any(question.own_names.values())
    return is_short and bool(_CONTINUES.match(text) or (_POINTS_BACK.search(text) and not names_code))


def _parse(text: str) -> Question:
    if len(text) > MAX_QUERY_CHARACTERS:  # A pasted log has its command at the top and its error at the bottom.
        text = f"{text[: MAX_QUERY_CHARACTERS // 2]}\n{text[-MAX_QUERY_CHARACTERS // 2 :]}"
    text = _CHAT.sub("", _HIDDEN.sub("", text).strip())
    title, prose, code = _split(_LINK.sub("", text))
    frames = _frames(text)
    is_report = len(text) > _LONGEST_QUESTION or bool(frames)
    asks_for = frozenset(kind for kind, cue in _CUES.items() if not is_report and cue.search(text))
    if asks_for:
        title = _KIND_WORDS.sub(" ", title)
    in_frames = {frame.parts for frame in frames}
    mentions = [Mention(path_parts(path), int(line or 0)) for path, line in dict.fromkeys(_MENTION.findall(text))]
    quoted = _BACKTICKS.findall(f"{title}\n{prose}")
    lines = (_GUTTER.sub("", line).strip() for line in (*quoted, *code.split("\n")[::-1]))
    return Question(
        title=_terms(title, digits=not is_report),
        prose=_terms(prose),
        code=_terms(code),
        quoted=_terms(" ".join(quoted)),
        joined=_joined(title) + _joined(title) + _joined(prose),
        title_names=_names(title),
        prose_names=_names(prose),
        code_names=_names(code),
        code_lines=list(dict.fromkeys(line for line in lines if _STATEMENT.search(line)))[:_MOST_CODE_LINES],
        mentions=[mention for mention in mentions if mention.parts not in in_frames],
        frames=frames,
        phrases=frozenset(phrase for line in text.split("\n") for phrase in phrases_in(line)),
        is_report=is_report,
        is_task=is_report or (len(text.split()) >= _SHORTEST_TASK and not _ASKS.search(text)),
        is_about_project=bool(_ABOUT_PROJECT.fullmatch(" ".join(text.split()))),
        asks_for=asks_for,
        hints_at_code=bool(_CODE_HINT.search(text)),
        own_names=_names(f"{title}\n{prose}"),
    )


def _split(text: str) -> tuple[str, str, str]:
    lines = text.split("\n")
    is_titled = len(lines) == 1 or (len(lines[0]) < _LONGEST_TITLE and not lines[0].startswith(("```", "Traceback")))
    prose: list[str] = []
    code: list[str] = []
    in_fence = False
    for line in lines[is_titled:]:
        if line.lstrip().startswith("```"):
            in_fence = in_fence == (line.count("```") > 1)
        (code if in_fence or _CODE_LINE.match(line) else prose).append(line)
    return lines[0] if is_titled else "", "\n".join(prose), "\n".join(code)


def _terms(text: str, *, digits: bool = False) -> Counter[str]:
    return Counter(
        term for term in terms_in(text).split() if term not in _SMALL_TALK and not (term.isdigit() and not digits)
    )


def _joined(text: str) -> Counter[str]:
    pairs = _PAIR.findall(text.lower())
    return Counter(name for pair in pairs for name in ("_".join(pair), *words_in("".join(pair))))


def _names(text: str) -> dict[str, bool]:
    names: dict[str, bool] = {}
    for token in dict.fromkeys(_NAME.findall(text)):
        parts, is_code = _JOINT.split(token.strip("`.(")), bool(_CODE_LIKE.search(token))
        if is_code or _terms(token):
            for end in range(len(parts)):
                for name in tails(".".join(parts[: end + 1])):
                    names[name] = is_code or names.get(name, False)
    return names


def _frames(text: str) -> list[Mention]:
    last = [
        Mention(path_parts(m["path"] or m["path2"]), int(m["line"] or m["line2"] or 0), m["name"] or m["name2"] or "")
        for m in _FRAME_LAST.finditer(text)
    ]
    first = [Mention(path_parts(m["path"]), int(m["line"]), m["name"] or "") for m in _FRAME_FIRST.finditer(text)]
    return list(dict.fromkeys(last[::-1] or first))


def path_parts(path: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[\w@-]+", path.lower()))
