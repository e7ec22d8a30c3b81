"""Telling a person's rules and facts from their questions, requests and pasted text, with no model."""

import re

_FENCED = r"(?ms)^[ \t]*(```|~~~).*?(?:^[ \t]*\1[^\n]*$|\Z)"
_PASTED = (
    r"(?: {4}|\t)(?![ \t]*(?:[-*•]|\d+[.)]) )|[>$#%@]+ |Traceback |E {3}|[\w./-]+:\d+[: ]|\W?\d{4}-\d\d-\d\d[T ]\d\d:"
    r"|\W*(?:ERROR|WARN|INFO|DEBUG|FAILED)|\w*(?:Error|Exception): |(?:def|class|import|const|let) \w+\s*(?:[(:=.]|$)"
    r"|.*[{}]\W*$|.*\);\s*$"
)
_BULLET = r"\s*(?:[-*•]|\d{1,3}[.)])\s+"
_SENTENCE_END = r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\b[DM]r\.)(?<!\b[A-Z]\.)\s+|(?<=[。！？])"  # noqa: RUF001
_OPENER = r"(?:(?:ok(?:ay)?|also|and|but|so|now|then|please|oh|btw|by the way|alright|well|hey|hi|one more thing)\W+)*"
_CLAUSE = rf"(?:^|[,;:] |\b(?:and|but|please|you|we|i|should|must|to) ){_OPENER}"
_FIRM_RULE = (
    rf"(?i){_CLAUSE}(?:always|never)\b(?! mind| worked| saw| get| said)|\b(?:from (?:now|here) on|going forward"
    r"|henceforth|in (?:the )?future|as a rule|at all times|under no circumstances|for the rest of|no matter what"
    r"|we (?:only|don.t use))\b|^(?:\w+ ){0,3}(?:rules?|conventions?|policy|constraints?)(?: \w+){0,5}:|^(?:whenever"
    r"|every time|each time) |\b(?:i|we) prefer\b|\b(?:all|every|each|any|your) (?:\w+ )?(?:answers?|repl(?:y|ies)"
    r"|responses?)\b|^(?:all|every|each) (?:\S+ ){1,4}(?:must|should)\b"
    r"|\b(?:immer|niemals|toujours|jamais|siempre|nunca|sempre|всегда|никогда)\b|总是|永远|始终|必ず|常に"
)
_RULE = (
    rf"(?i)(?:^|[,;:] |\bplease |\band |\bbut ){_OPENER}(?:don.?t|do not|avoid|make sure)\b(?! know| worry| understand"
    r"| think)"
    rf"|^{_OPENER}(?:use|keep|only|prefer|stick|follow|stop \w+ing|no (?!thanks|that|it|i |the|this|idea)\w|be \w"
    r"|call me|address me|refer to|remember to|indent|spell|limit|treat|assume|(?:answer|reply|respond|speak|write"
    r"|talk) (?:only |to me )?(?:in|with|as)\b)|\b(?:must|ha(?:ve|s) to (?:be|stay)|not allowed|forbidden|off.limits"
    r"|should (?:all|not|be|stay|have|use)|shouldn.t)\b|\b(?:you (?:may not|cannot|can.t|are to)|(?:in|for|to"
    r"|on) (?:all|every) )"
)
_ASKED_TO_KEEP = (
    rf"(?i)^{_OPENER}(?:remember|note|keep in mind|for the record|for (?:future )?reference|fyi)\b"
    r"(?: that|[:,])?\s+(?!to )"
)
_FOR_NOW = r"(?i)\b(?:for now|this time|just this once|right now|today|at the moment|(?<!from )here)\b"
_QUESTION = (
    rf"(?i)[?？]\W*$|^{_OPENER}(?:what|why|how|where|which|who|is|are|does|did|can|could|would|should"  # noqa: RUF001
    r"|(?:do|will|have) (?:you|we|i)|when (?:is|are|do|does|did|will|was))\b"
)
_VERBS = (
    r"(?:is|are|am|isn.t|aren.t|was|were|has|have|will|can|cannot|(?:use|run|live|listen|like|work|deploy|cost|need"
    r"|require|support|store|keep|own|belong|expire|end|start|ship|release|target|hold|take|mean|happen|meet|handle"
    r"|lead|manage|sit|pay|charge|allow|contain|depend|return|send|come|stay|serve|build|host|review|maintain|follow"
    r"|write|name|call)s?|goes|go|decided|chose|agreed|moved|changed|switched|renamed|picked|settled|migrated)"
)
_REQUESTS = (
    "add analyse analyze apply build change check compare continue convert create debug delete describe draft edit "
    "explain find fix generate give go help implement improve let lets list look make move open plan print put read "
    "refactor remind remove rename replace review rewrite run say see send set show start suggest summarise summarize "
    "tell test thank thanks translate try update write"
)
_ABOUT_THE_MOMENT = (
    r"(?i)^(?:this(?! (?:project|repo|codebase|team|service|app))|that|it|these|those|there|they|here|he|she|you|your"
    r"|if|something|nothing)\b|\b(?:fail(?:s|ed|ing)|broken|crash\w*|bug|wrong|errors?|still|seems?|throws|raises"
    r"|not working|doesn.t work|below|above|attached|following|trying|getting|seeing|looking|wondering|confused|sure"
    r"|question|(?:i|we) (?:\w+ )?(?:want|need|think|guess|would))\b"
)
_SPECIFIC = (
    r"\d|`|\w[/_@]\w|\w\.[a-z]{1,5}\b|(?<=[a-z,] )[A-Z]\w|(?i:\b(?:decid|decision|agreed|chose|recommend|go with"
    r"|todo|next steps?|remain|still need|not yet|open (?:step|question|item)|later)|- \[ \])"
)
_PADDING = (
    r"(?i)(?:(?:ok(?:ay)?|thanks?(?: you)?(?: a lot| so much)?|great|good|nice|cool|perfect|sure|certainly|of course"
    r"|got it|understood|noted|done|hello|hi|hey|continue|go on|absolutely|excellent|please)\W*)+$"
    r"|(?:now )?let me |i hope |hope (?:this|that)|feel free |(?:great|good) (?:question|point|catch)"
    r"|you.re (?:absolutely )?right|(?:i.m )?(?:happy|glad) to |is there anything else|here(?:.s| is| are) .*:$"
    r"|i apologi[sz]e"
)
LONGEST_SENTENCE = 600  # Characters. Anything longer was not written as one.
_MOST_READ = 60_000


def sentences(text: str) -> list[str]:
    """Those of its prose, word for word. Code, logs and quotations are left out."""
    lines = [line for line in re.sub(_FENCED, "", text[:_MOST_READ]).split("\n") if not re.match(_PASTED, line)]
    paragraphs = re.split(r"\n(?![a-z])|(?<![a-z,])\n|(?<![^\n]{60})\n", "\n".join(lines))  # But not at a wrapped line.
    return [part.strip() for each in paragraphs for part in _split(each.strip()) if re.search(r"\w", part)]


def _split(paragraph: str) -> list[str]:
    bullet = found[0] if (found := re.match(_BULLET, paragraph)) else ""
    first, *rest = re.split(_SENTENCE_END, paragraph[len(bullet) :])
    return [bullet + first, *rest]


def rules_in(text: str) -> list[str]:
    """The standing rules. A list under a line such as "Rules:" is all rules."""
    rules, is_in_list = [], False
    for sentence in sentences(text):
        is_item = re.match(_BULLET, sentence) is not None
        if (is_in_list and is_item) or is_rule(sentence):
            rules.append(sentence)
        if not is_item:
            is_heading = re.search(r"(?i)\b(rules|conventions|constraints|guidelines|always|never)\b.*:$", sentence)
            is_in_list = bool(is_heading) or (is_in_list and not sentence.endswith(":"))
    return rules


def is_rule(sentence: str) -> bool:
    plain = _plain(sentence)
    if len(plain) > LONGEST_SENTENCE or is_firm_rule(plain):
        return len(plain) <= LONGEST_SENTENCE
    return bool(re.search(_RULE, plain)) and not (is_question(plain) or re.search(_FOR_NOW, plain))


def is_firm_rule(sentence: str) -> bool:
    """One that says of itself that it lasts."""
    plain = re.sub(r"(?i)^(can|could|would|will) you (.*?)\??$", r"\2", _plain(sentence))
    return bool(re.search(_FIRM_RULE, plain)) and not is_question(plain)


def is_question(sentence: str) -> bool:
    return re.search(_QUESTION, _plain(sentence)) is not None


def is_statement(sentence: str) -> bool:
    """It says that something is so, and asks for nothing."""
    if is_question(sentence):
        return False
    if re.match(_ASKED_TO_KEEP, _plain(sentence)):
        return True
    first, _, rest = claim_of(sentence).lower().partition(" ")
    if re.match(r"(the|a|an|me|this|that|my|our|it|all|us) ", rest) and not re.match(
        "i.m$|we.re$", first
    ):  # Only a verb comes before these.
        return False
    if first.removesuffix("'s") in _REQUESTS.split():
        return re.match(r"(\w+ )?(is|are) ", rest) is not None and first.removesuffix("'s") != "let"
    return re.match(rf"(i.m|we.re) |(\S+ ){{1,9}}?{_VERBS}\b", f"{first} {rest}") is not None


def is_lasting(sentence: str) -> bool:
    """Worth knowing in another conversation."""
    claim = claim_of(sentence)
    if len(claim) > LONGEST_SENTENCE or len(claim.split()) < 3 * claim.isascii() or claim.endswith(":"):
        return False
    if is_firm_rule(sentence) or (re.match(_ASKED_TO_KEEP, _plain(sentence)) and not is_question(sentence)):
        return True
    is_passing = re.search(_ABOUT_THE_MOMENT, claim) or re.search(_FOR_NOW, claim) or re.search(r"(?<!\S)@\S", claim)
    return is_statement(sentence) and not is_passing


def is_specific(sentence: str) -> bool:
    """It holds a figure, a path, a name, a decision or an open step."""
    return re.search(_SPECIFIC, _plain(sentence)) is not None


def is_padding(sentence: str) -> bool:
    return re.match(_PADDING, _plain(sentence)) is not None


def claim_of(sentence: str) -> str:
    """Without the words that only lead up to it."""
    claim = re.sub(_ASKED_TO_KEEP, "", _plain(sentence))
    lead = r"(?:actually|correction|update|sorry|wait|no|scratch that|i was wrong)"
    return re.sub(rf"(?i)^{_OPENER}(?:{lead}[,:.!;-]+ *|actually )*", "", claim)


def subject_of(sentence: str) -> tuple[str, str]:
    """What comes before its verb, and what after."""
    found = re.match(rf"(?is)(.+?) {_VERBS}\b(.*)", claim_of(sentence))
    return (found[1], found[2]) if found else ("", claim_of(sentence))


def _plain(sentence: str) -> str:
    return re.sub(f"^{_BULLET}", "", sentence[: LONGEST_SENTENCE + 10]).strip("*_ ")
