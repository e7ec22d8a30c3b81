"""Taking a question apart: its title, prose and code, and the names, files and stack frames in it."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from pal.index.intent import Intent, intent_of, topic_of
from pal.index.words import phrases_in, tails, terms_in, whole_names, words_in

MAX_QUERY_CHARACTERS = 20_000
_LONGEST_TITLE = 300
_SMALL_TALK = frozenset(
    terms_in(
        """after again all any before both bye cheers cool explain fine fix from go good goodbye great hello hey hi lot
        more morning most nice no not now ok okay once only other perfect please say sorry sure summarise summarize
        tell thank thanks thx wrong yes"""
    ).split()
)
_LONGEST_FOLLOW_UP, _MOST_LOOKED_BACK, _FOLLOW_UP_WEIGHT = 6, 6, 3
_LONGEST_RUN = 200  # Of blanks or of other characters. A longer one would make the patterns below crawl.
_RUN = re.compile(r"\S{201,}|[ \t]{201,}")
_HIDDEN = re.compile(r"<!--.{0,2000}?-->", re.DOTALL)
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
    r"|^[ \t]*(?P<path2>\S+\.py)(?::(?P<line2>\d{1,6}):)? in (?P<name2>\w+)?",
    re.MULTILINE,
)
_FRAME_FIRST = re.compile(
    r"^[ \t]*(?:(?:at|from|#\d+) (?:async )?(?:(?P<name>[\w.$<>]+) ?\()?|\t|.{0,200}panicked at .{0,300}?)"
    r"(?P<path>[^\s():']+\.\w+)[:(](?P<line>\d{1,6})",
    re.MULTILINE,
)


class Mention(Struct, frozen=True):
    """What may be a file: `app/models.py`, `app.models.User`, or a stack frame."""

    parts: tuple[str, ...]
    line: int = 0
    function: str = ""


class Question(Struct, frozen=True, dict=True):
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
    intent: Intent
    words: frozenset[str]  # Its terms, less those for whole names.
    wholes: dict[str, list[str]]  # The words of each of those.
    own_names: dict[str, bool]  # In a follow-up, without those that it borrows.
    new_words: frozenset[str] = frozenset()  # What a follow-up adds.

    @cached_property
    def terms(self) -> Counter[str]:
        return self.title + self.prose + self.code

    @cached_property
    def names(self) -> dict[str, bool]:
        return dict.fromkeys(self.code_names, True) | self.prose_names | self.title_names

    def words_among(self, terms: Collection[str]) -> set[str]:
        """`postgresql` stands for both words of `PostgreSQL`."""
        found = set(self.words.intersection(terms))
        return found.union(*(self.words.intersection(words) for whole, words in self.wholes.items() if whole in terms))


def parse_question(text: str, earlier: Sequence[str] = ()) -> Question:
    """A follow-up such as "and on PostgreSQL?" takes in the last message that stood by itself."""
    question = _parse(text)
    if not (_leans_back(question) and (question.terms or question.intent.asks_for)):
        return question
    for before in reversed(earlier[-_MOST_LOOKED_BACK:]):
        topic = _parse(before)
        if topic.terms and not topic.intent.is_about_project and (before == earlier[0] or not _leans_back(topic)):
            return replace(
                topic,
                title=topic.title + Counter(dict.fromkeys(question.terms, _FOLLOW_UP_WEIGHT)),
                title_names=topic.title_names | question.title_names,
                mentions=question.mentions or topic.mentions,
                intent=question.intent,
                words=topic.words | question.words,
                wholes=topic.wholes | question.wholes,
                own_names=question.own_names,
                new_words=frozenset(question.terms.keys() - topic.terms.keys()),
            )
    return question


def _leans_back(question: Question) -> bool:
    intent, names_code = question.intent, any(question.own_names.values())
    is_short = len(question.words) <= _LONGEST_FOLLOW_UP and not intent.is_about_project
    return is_short and (intent.continues or (intent.points_back and not names_code))


def _parse(text: str) -> Question:
    if len(text) > MAX_QUERY_CHARACTERS:  # A pasted log has its command at the top and its error at the bottom.
        text = f"{text[: MAX_QUERY_CHARACTERS // 2]}\n{text[-MAX_QUERY_CHARACTERS // 2 :]}"
    text = _RUN.sub(lambda run: run[0][:_LONGEST_RUN], _HIDDEN.sub("", text).strip())
    frames = _frames(text)
    intent = intent_of(text, has_frames=bool(frames))
    wording = _LINK.sub("", text if intent.is_report else topic_of(text, intent))
    title, prose, code = _split(wording)
    terms = _terms(title, digits=not intent.is_report), _terms(prose), _terms(code)
    in_frames = {frame.parts for frame in frames}
    mentions = [Mention(path_parts(path), int(line or 0)) for path, line in dict.fromkeys(_MENTION.findall(text))]
    if len(mentions) == 1 and not intent.is_report and (line := re.search(r"\blines? (\d{1,6})", text)):
        mentions = [replace(mentions[0], line=int(line[1]))]
    quoted = _BACKTICKS.findall(f"{title}\n{prose}")
    lines = (_GUTTER.sub("", line).strip() for line in (*quoted, *code.split("\n")[::-1]))
    return Question(
        *terms,
        quoted=_terms(" ".join(quoted)),
        joined=_joined(title) + _joined(title) + _joined(prose),
        title_names=_names(title),
        prose_names=_names(prose),
        code_names=_names(code),
        code_lines=list(dict.fromkeys(line for line in lines if _STATEMENT.search(line)))[:_MOST_CODE_LINES],
        mentions=[mention for mention in mentions if mention.parts not in in_frames],
        frames=frames,
        phrases=frozenset(phrase for line in text.split("\n") for phrase in phrases_in(line)),
        intent=intent,
        words=frozenset(word for word in words_in(wording) if any(word in part for part in terms)),
        wholes=whole_names(wording),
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
    return Counter(words_in(" ".join(map("".join, _PAIR.findall(text.lower())))))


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
