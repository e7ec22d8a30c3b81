"""The sentences that a person wrote, without the code, logs and quotations between them."""

import re
import textwrap

BULLET = r"\s*(?:[-*•]|\d{1,3}[.)])\s+"
LONGEST_SENTENCE = 600  # Characters. A longer run of words is taken in pieces.
_MOST_READ = 60_000
_FENCED = r"(?ms)^[ \t]*(```|~~~).*?(?:^[ \t]*\1[^\n]*$|\Z)"
_PASTED = (
    r"(?: {4}|\t)(?![ \t]*(?:[-*•]|\d+[.)]) )|> |Traceback |E {3}|[\w./-]+:\d+[: ]|\W?\d{4}-\d\d-\d\d[T ]\d\d:"
    r"|\w*(?:Error|Exception): |\W*(?:ERROR|WARN\w*|INFO|DEBUG)[:\]]"
)
_LIKE_CODE = (
    r"[$#%@>]+ |\W*(?:ERROR|WARN|INFO|DEBUG|FAILED)|(?:def|class|import|const|let) \w+\s*(?:[(:=.]|$)"
    r"|.*[{}]\W*$|.*\);\s*$|\S+ (?:PASSED|FAILED)"
)
_LIKE_PROSE = r"(?i)(?:^| )(?:always|never|must|should|please|the \w+ (?:\w+ )?(?:is|are)|our|we) "
_HANDING_OVER = (
    r"(?i)\b(?:translate|summari[sz]e|proofread|rephrase|reword|(?:reply|respond) to (?:this|it)"
    r"|here(?:.s| is) (?:the|an?|his|her|their) (?:\w+ )?(?:e?-?mail|message|letter|text|ticket"
    r"|review))\b[^:.\n]{0,60}:\s"
)
_SENTENCE_END = (
    r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\b[DM]r\.)(?<!\b[A-Z]\.)\s+|(?<=[\u3002\uff01\uff1f])"
    r"|(?<=[^.?!]{25},) (?=(?:so |but |and )?(?:what|how|which|where|can|could|should)[^.?!]*\?)"
)


def sentences(text: str) -> list[str]:
    """Word for word."""
    lines = [line for line in re.sub(_FENCED, "", text[:_MOST_READ]).split("\n") if not _is_pasted(line)]
    paragraphs = re.split(r"\n(?![a-z])|(?<![a-z,])\n|(?<![^\n]{60})\n", "\n".join(lines))  # Not at a wrapped line.
    return [part.strip() for each in paragraphs for part in _split(each.strip()) if re.search(r"\w", part)]


def own_words(text: str) -> str:
    """Up to where a text is handed over, as after "Translate this:"."""
    return text[: found.end()] if (found := re.search(_HANDING_OVER, text[:_MOST_READ])) else text


def _is_pasted(line: str) -> bool:
    return bool(re.match(_PASTED, line) or (re.match(_LIKE_CODE, line) and not re.search(_LIKE_PROSE, line)))


def _split(paragraph: str) -> list[str]:
    bullet = found[0] if (found := re.match(BULLET, paragraph)) else ""
    first, *rest = re.split(_SENTENCE_END, paragraph[len(bullet) :])
    return [piece for each in (bullet + first, *rest) for piece in _pieces(each)]


def _pieces(sentence: str) -> list[str]:
    is_one_rule = len(sentence) <= 3 * LONGEST_SENTENCE and re.match(r"(?i)\W*(never|always|don.t|do not) ", sentence)
    if len(sentence) <= LONGEST_SENTENCE or is_one_rule:  # Its exceptions come last.
        return [sentence]
    clauses = re.split(r"(?<=[,;]) | (?=(?:and|but|also|so|oh|anyway|plus) )", sentence)
    return [line for clause in clauses for line in textwrap.wrap(clause, LONGEST_SENTENCE // 2)]
