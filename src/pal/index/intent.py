"""What sort of message it is, by its wording. The cues are English; other languages get the defaults."""

import re

from msgspec import Struct

from pal.index.kinds import Kind

_LONGEST_QUESTION = 250  # Characters.
_SHORTEST_TASK = 5  # Words.
_ASKS = re.compile(r"\?\s*$|^(wh\w+|how|is|are|do|does|explain|show|find|list|describe|tell)\b", re.IGNORECASE)
_CONTINUES = re.compile(r"\s*(ok(ay)?\W+)?(and|but|or|also|same|(what|how) about|what if|why not)\b", re.IGNORECASE)
_POINTS_BACK = re.compile(
    r"\b(it|its|they|them|those|these|there too|instead|that one)\b"
    r"|\b(this|that)\W*$|\b(is|does|was|did) (this|that)\b",
    re.IGNORECASE,
)
_WHOLE = r"(this|the|my|our) (whole )?(project|repo|repository|code ?base|code|app|application|library|package|folder)"
_FILES = r"(all )?(these|the|my|our|all) (documents|files)"
_SHAPE = "overview|tour|architecture|structure|layout"
_ABOUT_PROJECT = (
    r"(please |can you |could you )?("
    rf"(what('s| is| does)|explain|describe|summari[sz]e|tell me about|how (is|does)|walk me through) {_WHOLE}"
    r"( (do|about|for|work|organi[sz]ed|structured|laid out|to me))?"
    rf"|(what('s| is) in|summari[sz]e|list|describe) ({_WHOLE}|{_FILES})( here)?|what (are {_FILES}( about)?|is here)"
    rf"|(what|which) (documents|files) are (here|there|in {_WHOLE})"
    rf"|(what('s| is)|explain|describe|give me|show me) (the |an? )?(\w+ )?({_SHAPE})"
    rf"( of the (architecture|structure|layout))?( of {_WHOLE})?)"
    r"(\W+(please|briefly|(be|keep it) (brief|short|concise)|in \w+ (sentences?|words|lines?|paragraphs?)))*\W*"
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
_KIND_WORDS = {
    Kind.TEST: r"(?i)\b(tests?|tested|specs?|cover(s|ed)?)\b",
    Kind.DOCUMENT: r"(?i)\b(docs|documentation|documented|according)\b",
}
# About the conversation, not the project.
_CHAT = re.compile(
    r"\b(how are you( today| doing)?|makes sense|(looks|sounds) (good|right|fine)|got it|that (worked|helps)|lgtm)\b"
    r"|^(can you |please )?(make (it|that|this) (shorter|longer|simpler|clearer)"
    r"|(try|say (it|that)) again|continue|keep going|carry on|go ahead|do it)( please)?\W*$",
    re.IGNORECASE,
)


class Intent(Struct, frozen=True):
    is_report: bool = False  # Long, as an issue or a log is.
    is_task: bool = False  # It reports a fault or asks for a change, which may touch several places.
    is_about_project: bool = False  # As a whole.
    asks_for: frozenset[Kind] = frozenset()
    hints_at_code: bool = False
    continues: bool = False  # "And on PostgreSQL?"
    asks_for_callers: bool = False
    points_back: bool = False  # "Is it tested?"


def intent_of(text: str, *, has_frames: bool) -> Intent:
    if has_frames or len(text) > _LONGEST_QUESTION:
        return Intent(is_report=True, is_task=True)
    if re.search(r"(?i)\bhow (do i|to|can i) run (the |all )*tests\b", text):
        return Intent(asks_for=frozenset([Kind.DOCUMENT]))
    return Intent(
        is_task=len(text.split()) >= _SHORTEST_TASK and not _ASKS.search(text),
        is_about_project=_is_about_project(" ".join(text.lower().split())),
        asks_for=frozenset(kind for kind, cue in _CUES.items() if cue.search(text)),
        hints_at_code=bool(_CODE_HINT.search(text)),
        asks_for_callers=bool(re.search(r"\b(calls|callers?|called|uses|used|usages?)\b", text)),
        continues=bool(_CONTINUES.match(text)),
        points_back=bool(_POINTS_BACK.search(text)),
    )


def _is_about_project(text: str) -> bool:
    """The short pattern spares most messages the 5 ms that the long one takes to compile."""
    return bool(re.search(rf"{_WHOLE}|files|documents|\bhere|{_SHAPE}", text) and re.fullmatch(_ABOUT_PROJECT, text))


def topic_of(text: str, intent: Intent) -> str:
    """The text without the words that only steer."""
    for kind in intent.asks_for:
        text = re.sub(_KIND_WORDS[kind], " ", text)
    return _CHAT.sub("", text)
