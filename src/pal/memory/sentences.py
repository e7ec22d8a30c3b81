"""Telling a person's rules and facts from their questions and requests, with no model."""

import re

from pal.memory.prose import BULLET, own_words, sentences

_OPENER = (
    r"(?:(?:ok(?:ay)?|also|and|but|so|now|then|please|oh|btw|by the way|alright|well|hey|hi|one more thing)\W+"
    r"|(?:right|yeah|yes|cool|great|good|fine|sure|next|hmm+|thanks)[,.!]+ )*"
)
_CLAUSE = rf"(?:^|[,;:] |\b(?:and|but|please|you|we|i|should|must|to) ){_OPENER}"
_FIRM_RULE = (
    rf"(?i){_CLAUSE}(?:always|never)\b(?! mind| worked| saw| get| said)|\b(?:from (?:now|here) on|going forward"
    r"|henceforth|in (?:the )?future|as a rule|at all times|under no circumstances|for the rest of|no matter what"
    r"|we (?:only|don.t use))\b|^(?:\w+ ){0,3}(?:rules?|conventions?|policy|constraints?)(?: \w+){0,5}:|^(?:whenever"
    r"|every time|each time) |\b(?:i|we) prefer\b|\b(?:all|every|each|any|your) (?:\w+ )?(?:answers?|repl(?:y|ies)"
    r"|responses?)\b|^(?:all|every|each) (?:\S+ ){1,4}(?:must|should)\b"
    r"|\b(?:immer|niemals|toujours|jamais|siempre|nunca|sempre|всегда|никогда)\b|总是|永远|始终|^请?(?:不要|不得|禁止)|必须|必ず|常に"
)
_RULE = (
    rf"(?i)(?:^|[,;:] |\bplease |\band |\bbut ){_OPENER}(?:don.?t|do not|avoid|make sure)\b(?! know| worry| understand"
    r"| think)"
    rf"|^{_OPENER}(?:use|keep|only|prefer|stick|follow|stop \w+ing|no (?!thanks|that|it|i |the|this|idea)\w|be \w"
    r"|call me|address me|refer to|remember to|indent|spell|limit|treat|assume|(?:answer|reply|respond|speak|write"
    r"|talk) (?:only |to me )?(?:in|with|as)\b)|\b(?:i (?:hate|dislike)|house style)\b"
    r"|\b(?:must|ha(?:ve|s) to (?:be|stay)|not allowed|forbidden|off.limits"
    r"|should (?:all|not|be|stay|have|use)|shouldn.t)\b|\b(?:you (?:may not|cannot|can.t|are to)|(?:in|for|to"
    r"|on) (?:all|every) )"
)
_CONVENTION = (
    r"(?i)^(?:don.?t|do not|avoid|no|call me|indent|prefer|stick)\b|^use (?!an? |the |this )|\bi (?:hate|dislike)\b"
    r"|\b(?:must|not allowed|forbidden|off.limits|in this (?:repo|project|codebase)|house style)\b"
)
_ASKED_TO_KEEP = (
    rf"(?i)^{_OPENER}(?:(?:can|could|will) you (?:please )?)?"
    r"(?:remember|note|keep in mind|for the record|for (?:future )?reference|fyi)\b(?: that|[:,])?\s+(?!to )"
)
_FOR_NOW = r"(?i)\b(?:for now|this time|this once|right now|today|at the moment|(?<!from )here|yet|bother|be quick)\b"
_QUESTION = (
    rf"(?i)[?？]\W*$|^{_OPENER}(?:what|why|how|where|which|who|is|are|does|did|can|could|would|should"  # noqa: RUF001
    r"|(?:do|will|have) (?:you|we|i)|when (?:is|are|do|does|did|will|was))\b"
)
_VERBS = (
    r"(?:is|are|am|isn.t|aren.t|was|were|has|have|will|can|cannot|(?:use|run|live|listen|like|work|deploy|cost|need"
    r"|require|support|store|keep|own|belong|expire|end|start|ship|release|target|hold|take|mean|happen|meet|handle"
    r"|lead|manage|sit|pay|charge|allow|contain|depend|return|send|come|stay|serve|build|host|review|maintain|follow"
    r"|write|name|call)s?|goes|go|decided|chose|agreed|moved|changed|switched|renamed|picked|settled|migrated|slipped"
    r"|went|adopted)"
)
_REQUESTS = (
    "add analyse analyze apply build change check compare continue convert create debug delete describe draft edit "
    "explain find fix generate give go help implement improve let lets list look make move open plan print put read "
    "refactor remind remove rename replace review rewrite run say see send set show start suggest summarise summarize "
    "tell test thank thanks translate try update write"
)
_ABOUT_THE_MOMENT = (
    r"(?i)^(?:this(?! (?:project|repo|codebase|team|service|app))|that|it|its|these|those|there|they|here|he|she|you"
    r"|your|if|something|nothing|sorry|line \d+|i (?:was|had|have an?|have to|just|got|tried|ran|can|cannot|will))\b"
    r"|\b(?:fail(?:s|ed|ing)|broken|crash\w*|bug(?! track)|wrong|(?:an|this|same|with) error|seems?|throws|raises"
    r"|returns|typo|not working|doesn.t work|below|above|attached|following|trying|getting|seeing|looking|wondering"
    r"|confused|not sure|question|better|(?:first|second|third|last|other) (?:option|one)|(?:is|it.?s) still"
    r"|my (?:function|code|test|script|method|loop|query)|(?:i|we) (?:\w+ )?(?:want|need|think|guess|would))\b"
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
_CORRECTING = (
    rf"(?i)^{_OPENER}(?:(?:actually|correction|scratch that|i meant|make (?:that|it)|no wait|let.?s go with|go with)\b"
    r"|(?:no|nope|sorry|wait)[,:]|(?:option|number|the) (?:\d|[a-d]\b|first|second|third|last|latter|former))"
)
_RELAXING = (
    r"(?i)\b(?:(?:is|are) (?:fine|ok|okay|allowed)|go ahead|you (?:can|may)|no longer|forget|ignore|scrap|drop)\b"
)


def rules_in(text: str) -> list[str]:
    """The standing rules. In a list that holds one, or is headed so, every item is a rule unless it is a task."""
    groups: list[list[str]] = []
    for sentence in sentences(own_words(text)):
        groups += [] if groups and re.match(BULLET, sentence) else [[]]
        groups[-1].append(sentence)
    rules = []
    for first, *items in groups:
        is_headed = re.search(r"(?i)\b(rules|conventions|constraints|guidelines|always|never)\b.*:$", first)
        has_rule = any(map(is_rule, items))
        rules += [first] * is_rule(first)
        rules += [item for item in items if is_headed or is_rule(item) or (has_rule and is_told(item))]
    return rules


def is_rule(sentence: str) -> bool:
    plain = _as_an_order(sentence)
    if is_firm_rule(plain):
        return True
    is_about_this = re.search(_FOR_NOW, plain) or re.match(rf"(?i){_OPENER}(this|that|it)(?! (project|repo))\b", plain)
    return bool(re.search(_RULE, plain)) and not (is_question(plain) or is_about_this)


def is_firm_rule(sentence: str) -> bool:
    """One that says of itself that it lasts."""
    plain = _as_an_order(sentence)
    return bool(re.search(_FIRM_RULE, plain)) and not is_question(plain)


def is_correction(sentence: str) -> bool:
    """Or a choice. Either means little without what came before it."""
    return not is_question(sentence) and re.match(_CORRECTING, _plain(sentence)) is not None


def is_relaxing(sentence: str) -> bool:
    return re.search(_RELAXING, _plain(sentence)) is not None and not is_question(sentence)


def is_question(sentence: str) -> bool:
    return re.search(_QUESTION, _plain(sentence)) is not None


def is_statement(sentence: str) -> bool:
    """It says that something is so, and asks for nothing."""
    if _is_asked_to_keep(sentence):
        return True
    if not is_told(sentence):
        return False
    claim = claim_of(sentence)
    is_labelled = re.match(r"[A-Za-z]+( [A-Za-z]+){0,2} ?[:=] \S", claim) and is_specific(claim.partition(" ")[2])
    return bool(is_labelled or re.match(rf"(?i)(i.m|we.re) |(\S+ ){{1,9}}?{_VERBS}\b", claim))


def is_told(sentence: str) -> bool:
    """It is neither a question nor, by its first words, a request."""
    if is_question(sentence):
        return _is_asked_to_keep(sentence)
    first, _, rest = claim_of(sentence).lower().partition(" ")
    if re.match(r"(the|a|an|me|this|my|our|it|all|us) ", rest) and re.fullmatch(r"\w+", first):
        return re.fullmatch(r"\w+(ed|ly|ay)|in|on|at|for|of|since|after|because|im", first) is not None
    if first.removesuffix("'s") in _REQUESTS.split():
        return re.match(r"(\w+ )?(is|are) ", rest) is not None and first.removesuffix("'s") != "let"
    return True


def is_lasting(sentence: str) -> bool:
    """Worth knowing in another conversation."""
    if sentence.endswith("?") and not re.search(r"(?i)\b(can|could|would|will) (you|we)\b", sentence):
        return False  # Most messages end here, before any long pattern is compiled.
    claim = claim_of(sentence)
    if len(claim.split()) < 2 * claim.isascii() or re.search(r"(?i):$|\b(this|that|it)\W*$", claim):
        return False
    if is_firm_rule(sentence) or _is_asked_to_keep(sentence):
        return True
    if re.search(_ABOUT_THE_MOMENT, claim) or re.search(_FOR_NOW, claim) or re.search(r"(?<!\S)@\S", claim):
        return False
    return bool(re.search(_CONVENTION, claim)) if is_rule(sentence) else is_statement(sentence)


def is_specific(sentence: str) -> bool:
    """It holds a figure, a path, a name, a decision or an open step."""
    return re.search(_SPECIFIC, _plain(sentence)) is not None


def is_padding(sentence: str) -> bool:
    return re.match(_PADDING, _plain(sentence)) is not None


def claim_of(sentence: str) -> str:
    """Without the words that only lead up to it."""
    claim = re.sub(_ASKED_TO_KEEP, "", _plain(sentence))
    lead = r"(?:actually|correction|update|sorry|wait|no wait|no|scratch that|i was wrong)"
    return re.sub(rf"(?i)^{_OPENER}(?:{lead}[,:.!;-]+ *|actually |no wait )*", "", claim)


def subject_of(sentence: str) -> tuple[str, str]:
    """What comes before its verb, and what after."""
    found = re.match(rf"(?is)(.+?) {_VERBS}\b(.*)", claim_of(sentence))
    return (found[1], found[2]) if found else ("", claim_of(sentence))


def _is_asked_to_keep(sentence: str) -> bool:
    plain = _plain(sentence)
    return bool(re.match(_ASKED_TO_KEEP, plain)) and (not is_question(plain) or " that " in plain.lower()[:40])


def _as_an_order(sentence: str) -> str:
    return re.sub(r"(?i)^(can|could|would|will) (you|we) (.*?)\??$", r"\3", _plain(sentence))


def _plain(sentence: str) -> str:
    return re.sub(f"^{BULLET}", "", sentence).strip("*_ ")
