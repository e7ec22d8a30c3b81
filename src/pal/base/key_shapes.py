"""Finding keys, tokens and passwords in text, by their shape.

This runs at every start, and compiling a pattern costs more than searching a prompt. So each pattern waits behind a
substring test, and is compiled by `re`'s cache when it is first needed.
"""

import re
from collections.abc import Iterator

from msgspec import Struct

from pal.base.key_blocks import base64_marks, private_key_lines
from pal.base.key_names import assigned_secrets
from pal.base.key_values import Span, is_stand_in, looks_generated, words_of

_WORD = r"[A-Za-z0-9_-]*"
_DOTTED = r"[A-Za-z0-9_-]*(?:\.[A-Za-z0-9_-]+)*"
_PATH = r"[A-Za-z0-9/_-]*"
# Kind, prefixes, what follows them, and the least length of that: far under the real one, so that dummies count.
_FORMATS = (
    ("Anthropic key", "sk-ant-", _WORD, 10),
    ("OpenRouter key", "sk-or-", _WORD, 12),
    ("OpenAI key", "sk-", _WORD, 14),
    ("Stripe key", "sk_live_ sk_test_ rk_live_ rk_test_ whsec_", _WORD, 10),
    ("Google key", "AIza GOCSPX-", _WORD, 16),
    ("Google token", "ya29. 1//0", _DOTTED, 20),
    ("AWS key id", "AKIA ASIA", "[A-Z0-9]*", 12),
    ("GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", _WORD, 12),
    ("GitLab token", "glpat- glrt- gldt- glptt-", _DOTTED, 12),
    ("Slack token", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxc- xoxe- xapp-", _WORD, 10),
    ("Groq key", "gsk_", _WORD, 16),
    ("xAI key", "xai-", _WORD, 20),
    ("Perplexity key", "pplx-", _WORD, 20),
    ("NVIDIA key", "nvapi-", _WORD, 20),
    ("Replicate token", "r8_", "[A-Za-z0-9]*", 20),
    ("Hugging Face token", "hf_", "[A-Za-z0-9]*", 16),
    ("npm token", "npm_", "[A-Za-z0-9]*", 16),
    ("PyPI token", "pypi-Ag", _WORD, 16),
    ("Docker token", "dckr_pat_", _WORD, 16),
    ("SendGrid key", "SG.", _DOTTED, 24),
    ("Shopify token", "shpat_ shpss_", _WORD, 16),
    ("DigitalOcean token", "dop_v1_", _WORD, 16),
    ("Vault token", "hvs.", _WORD, 20),
    ("age key", "AGE-SECRET-KEY-", _WORD, 20),
    ("JSON web token", "eyJ", _DOTTED, 20),
)
# Here the prefix says where the secret goes, and the model may see it.
_ADDRESSES = (
    ("Slack webhook", "hooks.slack.com/services/ hooks.slack.com/workflows/ hooks.slack.com/triggers/", _PATH, 12),
    ("Discord webhook", "discord.com/api/webhooks/ discordapp.com/api/webhooks/", _PATH, 20),
    ("Azure signature", "&sig=", r"[A-Za-z0-9%+/=]*", 30),
)
_ESCAPE_BEFORE = r"(?:\\[nrt]|%[0-9A-F]{2}|\[[0-9;]*m)\Z"
_TELEGRAM_ID = r"(?<![0-9])[0-9]{6,12}\Z"
_URL_PASSWORD = r"""://[^\s/:"'<>]*+:(?![0-9]+[?#,;])([^\s/"`\\]+)@[\w\[${]"""
_USER_OPTION = r"""curl [^\n]{0,200}?(?:-u|--user)[ =]?["']?[\w.@-]{1,80}:([^\s"'`\\]+)"""
_CREDENTIAL = r"([a-z0-9_.~+/|:-]{5,}[a-z0-9_+/-]=*)(?![\w(\[.]\w|[\w(\[])"
_HEADER = r"""authorization[\\"'\]]{0,3} ?[:=,]>? ?[\\"'`]{0,3}(?:(basic|bearer|token|bot|apikey) )?"""
_NAME = r"[\w.-]{0,60}(?:password|passwd|secret|token|api_?key)"
_QUOTED = r"""["']([^\s"']{6,})["']"""
# A word that must be there, and a pattern for lower case. In these the name or the user stands apart from the value.
_PHRASES = (
    ("= (\n", rf"(?:password|secret|token|key)[\w\[\]: ]{{0,20}} = \(\n\s*{_QUOTED}\s*\)"),
    (" value: ", rf"""name: ["']?{_NAME}["']?\s+value: ["']?([^\s"']{{6,}})"""),
    (" value=", rf"""(?:key|name)=["']{_NAME}["'] value={_QUOTED}"""),
    ("password '", rf"(?:with|user \S+|login|encrypted) password {_QUOTED}"),
    ("identified by ", rf"identified by {_QUOTED}"),
    ("@tcp(", r"""\w:([^\s"'`:\]]{1,200})@tcp\("""),
    ("mysql", r"""mysql\w* [^\n]{0,200}?(?<= )-p["']?([^\s"'`]{6,})"""),
    ("auth", rf"""auth=?\(["'][^"'\n]{{1,80}}["'], ?{_QUOTED}\)"""),
)


class Secret(Struct, frozen=True):
    start: int
    end: int
    kind: str


def find_secrets(text: str) -> list[Secret]:
    """Sorted and apart, each within one line, and covering only the value."""
    plain = text.encode("ascii", "replace")  # Unlike `text.lower()`, this keeps every offset.
    lower, marks = plain.lower().decode(), base64_marks(plain)
    spans = [
        *private_key_lines(text, plain, marks),
        *_prefixed(text),
        *_addressed(text),
        *_telegram_tokens(text),
        *_login_passwords(text),
        *_header_values(text, lower),
        *_aws_secret_keys(text, marks),
        *assigned_secrets(text, lower),
        *_in_phrases(text, lower),
    ]
    found: list[Secret] = []
    for start, end, kind in sorted(spans, key=lambda span: span[0]):  # On a tie, the finder listed first names it.
        if not found or start >= found[-1].end:
            found.append(Secret(start, end, kind))
        elif end > found[-1].end:
            found[-1] = Secret(found[-1].start, end, found[-1].kind)
    return found


def _runs(text: str, prefix: str, tail: str) -> Iterator[tuple[int, str]]:
    """Each word that begins with the prefix: where, and what follows the prefix. No character is read twice."""
    start = text.find(prefix)
    while start >= 0:
        end = start + len(prefix)
        if _begins_word(text, start) or not prefix[0].isalnum():
            match = re.compile(tail).match(text, end)
            if match:
                yield start, match[0]
                end = match.end()
        start = text.find(prefix, end)


def _begins_word(text: str, start: int) -> bool:
    before = text[max(0, start - 12) : start]
    if not (before[-1:].isalnum() and before[-1].isascii()):
        return True
    return any(mark in before for mark in "\\%\x1b") and re.search(_ESCAPE_BEFORE, before) is not None


def _prefixed(text: str) -> Iterator[Span]:
    for kind, prefixes, tail, least in _FORMATS:
        for prefix in prefixes.split():
            for start, rest in _runs(text, prefix, tail):
                if len(rest) >= least and _is_key(prefix, rest):
                    yield start, start + len(prefix) + len(rest), kind


def _is_key(prefix: str, rest: str) -> bool:
    if prefix == "eyJ":  # Without a dot it is just JSON in base64, such as a source map.
        return "." in rest
    if prefix in ("AKIA", "ASIA"):
        return len(rest) <= 20 and not is_stand_in(rest) and (prefix == "AKIA" or len(rest) == 16)
    if prefix == "sk-" and rest.startswith(("ecdsa-sha2", "ssh-ed25519")):  # Kinds of SSH key.
        return False
    if is_stand_in(rest):
        return False
    # Names begin like this too: sk-fading-circle, hf_tokenizerConfiguration, SG.defaults.
    is_common = prefix in ("sk-", "xai-", "pplx-", "hf_", "npm_", "SG.", "hvs.", "gsk_", "nvapi-", "ghs_")
    return not is_common or looks_generated(rest) or (prefix == "sk-" and rest.startswith(("test-", "proj-", "live-")))


def _addressed(text: str) -> Iterator[Span]:
    for kind, prefixes, tail, least in _ADDRESSES:
        for prefix in prefixes.split():
            for start, rest in _runs(text, prefix, tail):
                if len(rest) >= least and looks_generated(rest):
                    yield start + len(prefix), start + len(prefix) + len(rest), kind


def _telegram_tokens(text: str) -> Iterator[Span]:
    for colon, rest in _runs(text, ":AA", _WORD):
        bot = len(rest) >= 24 and re.search(_TELEGRAM_ID, text[max(0, colon - 13) : colon])
        if bot:
            yield colon - len(bot[0]), colon + 3 + len(rest), "Telegram token"


def _login_passwords(text: str) -> Iterator[Span]:
    patterns = []
    if "://" in text and any("@" in part[:500].partition("/")[0].partition("\n")[0] for part in text.split("://")[1:]):
        patterns.append(_URL_PASSWORD)
    if "curl " in text and (" -u" in text or " --user" in text):
        patterns.append(_USER_OPTION)
    for pattern in patterns:
        for match in re.finditer(pattern, text):
            if not is_stand_in(match[1]):
                yield *match.span(1), "password"


def _header_values(text: str, lower: str) -> Iterator[Span]:
    for word, lead in (("authorization", _HEADER), ("bearer ", "bearer ()")):
        for match in re.finditer(lead + _CREDENTIAL, lower) if word in lower else ():
            value = text[match.start(2) : match.end(2)]
            if (match[1] or looks_generated(value)) and not is_stand_in(value):
                yield *match.span(2), "authorization value"


def _in_phrases(text: str, lower: str) -> Iterator[Span]:
    for word, pattern in _PHRASES:
        for match in re.finditer(pattern, lower) if word in lower else ():
            value = text[match.start(1) : match.end(1)]
            is_random = looks_generated(value) or re.search(r"[A-Za-z].*\d|\d.*[A-Za-z]", value)
            if is_random and not is_stand_in(value) and "[secret:" not in match[0]:
                yield *match.span(1), "password"


def _aws_secret_keys(text: str, marks: bytes) -> Iterator[Span]:
    """They have no prefix, but little else is a word of just forty random letters of base64."""
    start = marks.find(b"\1" * 40)
    while start >= 0:
        end = marks.find(b"\0", start) % (len(marks) + 1)
        word, around = text[start:end] if end - start == 40 else "", text[start - 1 : start] + text[end : end + 1]
        if 9 <= sum(map(str.isupper, word)) <= 32 and word != word.upper() and set(around).isdisjoint("-_"):
            parts = words_of(word)
            if len(parts) >= 11 and sum(len(part) <= 2 for part in parts) >= 5 and text[end : end + 1] != "=":
                yield start, end, "AWS secret key"
        start = marks.find(b"\1" * 40, end)
