"""Finding literals that are given to names such as `password` and `apiKey`, in any language or settings format."""

import functools
import re
from collections.abc import Iterator

from pal.base.key_values import Span, is_stand_in, looks_generated, words_of

_STEMS = ("pass", "pwd", "secret", "token", "key", "credential", "auth")
_LETTERS = "abcdefghijklmnopqrstuvwxyz0123456789_"
_KINDS = dict.fromkeys(("password", "passwd", "passphrase", "passcode", "pwd", "pass"), "password") | {
    "secret": "secret",
    "token": "token",
    "key": "key",
    "credential": "secret",
    "credentials": "secret",
    "auth": "secret",
}
# Words that may follow the telling one. After any other, as in token_type, the name is about a secret but holds none.
_SUFFIXES = frozenset(
    "b base confirm confirmation dev hex live local prod production staging str string test value".split()  # noqa: SIM905
)
_QUALIFIERS = frozenset(
    """
    access account admin aes anthropic api app application auth bearer bot client consumer crypto deploy encrypt
    encryption github gitlab hmac jwt licence license master oauth openai priv private refresh secret security service
    shared sign signing slack stripe subscription webhook
    """.split()  # noqa: SIM905
)
_ABOUT = frozenset(
    "allow bad enter err error forgot has hide invalid is label missing msg public reset show use wrong".split()  # noqa: SIM905
)
_TYPES = frozenset("any bool boolean buffer bytes integer number object symbol text varchar".split())  # noqa: SIM905

# After the name: its closing quote, perhaps a type, the operator, and the opening quote if the value has one.
_OPERATOR = (
    r"""(?P<close>\\?["'`]?\]?|\[\d*\])"""
    r"""(?:(?:: ?[\w&'.\[\]| ]{1,30}?| string) ?(?==[ "']))?"""
    r"""(?P<operator>[ \t]{0,40}(?::=|=>|[=!]==?|\?=|:-|[=:,>])[ \t]{0,40}| is:? | )"""
    r"""(?:[bru@]?(?P<quote>\\?["'`]))?"""
)
_NAME_LIKE = r"[*&@:!~-]{0,2}[A-Za-z_$][\w$]*(?:(?:\??\.|::|->)[A-Za-z_$][\w$]*)*[!?:]?"


def assigned_secrets(text: str, lower: str) -> Iterator[Span]:
    for stem in _STEMS:
        at = lower.find(stem)
        while at >= 0:
            after = lower[at : at + 40]
            resume = end = at + len(after) - len(after.lstrip(_LETTERS))
            before = lower[max(0, at - 60) : at]
            start = at - len(before) + len(before.rstrip(_LETTERS + "-"))
            if end - at < 40 and _may_be_assigned(text, start, end):
                span, resume = _judge(text, start, end)
                if span:
                    yield span
            at = lower.find(stem, resume)


def _may_be_assigned(text: str, start: int, end: int) -> bool:
    """A test without patterns, which most prose and most code fails."""
    after = text[end : end + 60].partition("\n")[0]
    if after.lstrip(" \t\\\"'`[]0123456789").startswith(("=", ":", "!=", "?=", ">", "string =")):
        return True
    if after.startswith(" is"):
        return any(map(str.isdigit, after))
    is_option = text.startswith("--", start) or text.endswith(("ENV ", "#define "), 0, start)
    return after.startswith(('",', "',", '\\",')) or (is_option and after.startswith(" "))


def _judge(text: str, start: int, end: int) -> tuple[Span | None, int]:
    """The secret given to the name at start:end, and where to search on so that no value is read twice."""
    name = text[start:end]
    if text[start - 1 : start] == "\\":  # The n of an escaped line break.
        name = name[1:]
    kind, is_sure = _kind_of(name)
    match = re.compile(_OPERATOR).match(text, end) if kind else None
    if not match or text.startswith("[secret:", start - 1):
        return None, end
    first, quote = match.end(), match["quote"]
    value = _quoted(text, first, quote) if quote else _bare(text, first, start, name, match["operator"])
    last = first + len(value)
    is_secret = (
        len(value) >= 4
        and _is_assignment(text, start, name, match, last)
        and (quote or _is_literal(name, match["operator"], value, text[last : last + 40], is_sure))
        and _is_secret(name, kind, is_sure, value)
    )
    if is_secret:
        return (first, last, kind), last
    return None, last if not quote and len(value) > 200 else end


@functools.lru_cache(maxsize=256)
def _kind_of(name: str) -> tuple[str, bool]:
    """Also whether the name alone is proof. A bare `token` may be a lexer's, and `pass` a compiler's."""
    if name.lower() in ("key", "keys", "tokens", "pass", "pwd", "oldpwd") and name not in ("PASS", "Pwd", "Pass"):
        return ("password", False) if name in ("pass", "pwd") else ("", False)
    words = words_of(name)
    while words and (words[-1].isdigit() or words[-1] in _SUFFIXES):
        words.pop()
    if not words:
        return "", False
    *others, last = words
    stem = next((stem for stem in _KINDS if last.endswith(stem)), "")
    if stem != last:  # Written as one word: PGPASSWORD, apikey. Not bypass or monkey.
        others.append(last.removesuffix(stem))
        if stem not in ("password", "passwd", "secret") and others[-1] not in (*_QUALIFIERS, "db"):
            return "", False
    if not stem or "public" in others:
        return "", False
    is_qualified = bool(others) and others[-1] in _QUALIFIERS
    if stem == "key" and not is_qualified and not (name.isupper() and others):
        return "", False
    is_sure = {
        "key": is_qualified,
        "token": is_qualified,
        "pass": name.isupper() or "db" in others,
        "credential": False,
        "credentials": False,
        "auth": False,
    }.get(stem, True)
    return _KINDS[stem], is_sure and _ABOUT.isdisjoint(others)


def _quoted(text: str, first: int, quote: str) -> str:
    # A string that is left open counts only where an excerpt ends.
    body = r"[^\r\n\\]*+" if len(quote) == 2 else rf"(?:[^\r\n\\{quote}]|\\[^\r\n])*+"
    match = re.compile(rf"{body}(?={re.escape(quote)}|\Z)").match(text, first)
    return match[0] if match else ""


def _bare(text: str, first: int, start: int, name: str, operator: str) -> str:
    if operator == ">":
        pattern = r"[^\s<>]*"
    elif operator == ":-":
        pattern = r"[^\s{}:]*"
    elif text[start - 1 : start] in ("?", "&"):
        pattern = r"""[^\s"'`\\&#)<>]*"""
    elif operator in (": ", " = ") or (operator == "=" and name.isupper()):  # Only there is a comma part of a value.
        pattern = r"""(?:[^\s"'`\\,;]|[,;](?=[^\s"'`\\]))*+"""
    else:
        pattern = r"""[^\s"'`\\,;]*"""
    match = re.compile(pattern).match(text, first)
    value = match[0] if match else ""
    if "(" not in value and "{" not in value and "[" not in value:
        value = value.rstrip(")}]")
    return value.rstrip(".") if "is" in operator and not value.endswith("...") else value


def _is_assignment(text: str, start: int, name: str, match: re.Match[str], last: int) -> bool:
    operator, quote = match["operator"].strip(), match["quote"] or ""
    before = text[max(0, start - 12) : start]
    if quote and (text[match.end()] in ",;)" or text[match.end()] == text[last - 1] == "."):
        return False  # That quote closed a string: print("password:", a, "b").
    if operator == ",":  # getenv("SECRET_KEY", "a default") and define('DB_PASSWORD', '...'), but no list of names.
        is_call = before[-2:-1] == "(" and before[-3:-2].isalpha() and text.startswith(")", last + len(quote))
        return bool(quote and match["close"]) and is_call and (name.isupper() or "-" in name)
    if operator == ">":
        return before.endswith("<") and text.startswith("</", last)
    if operator == "":
        return name.startswith("--") or before.endswith(("ENV ", "#define "))
    if operator in ("==", "===", "!=", "!=="):
        return bool(quote)
    if name == "PASS" and operator == ":":  # A test runner's verdict.
        return False
    is_choice = operator == ":" and match["operator"][0] == " " and before.rstrip("\"'").endswith("? ")
    return not is_choice


def _is_literal(name: str, operator: str, value: str, after: str, is_sure: bool) -> bool:
    """Whether a value without quotes is data, as in YAML or a shell, and not an expression or a type."""
    if value[0] in "([{<|>=" or re.match(r"0x[0-9a-fA-F]{1,8}$|\d+<<", value):
        return False
    is_cut_short = after[:1] in ("'", '"', ",", ";") or value[-1] in "()[]{}<>"
    if re.match(r"[\w.$:&*!?>-]*+[(\[{<]", value) and (is_cut_short or operator != "=" or not name.isupper()):
        return False
    if value.replace(".", "").isdigit():
        return is_sure and value.isdigit() and len(value) >= 6
    if value.lower() in _TYPES:
        return False
    is_setting = operator in ("=", ":-", ">") and (name.isupper() or operator != "=" or name.startswith("--"))
    is_last = after.partition("\n")[0].partition(" #")[0].partition("\\n")[0].strip(" \t\r\"'") == ""
    if not re.fullmatch(_NAME_LIKE, value):
        has_sign = re.search(r"[0-9!@#$%^]", value) is not None
        return is_setting or looks_generated(value) or (is_sure and (has_sign or (is_last and "-" in value)))
    if is_setting:
        return after[:1] != "," and not re.match(r"[a-z_]+\.[\w.]+$", value)
    return _is_word_literal(operator, value, after, is_last, is_sure)


def _is_word_literal(operator: str, value: str, after: str, is_last: bool, is_sure: bool) -> bool:
    """A value that could also be the name of a variable."""
    words = words_of(value[:200])
    is_type = value[0].isupper() and value.endswith(("Key", "Token"))
    if is_type or re.match(r"[*&@:]|(?:[A-Za-z_]+|[a-z_]+[0-9]+)(?:\.|::|->)", value):
        return False
    if looks_generated(value):
        return True
    if not is_sure or after[:1] in (",", ")") or any(word in _KINDS for word in words):
        return False
    if any(word.isdigit() for word in words):
        return len(value) >= 6 and not re.search(r"(?i)_|int\d|float\d|base\d|sha\d|md5|utf\d|bytes\d", value)
    # `password: swordfish` is YAML, but `password = hashed` is more often code than ini.
    is_data = (operator == ": " and is_last) or (operator == "=" and (is_last or after[:1] == ";"))
    return is_data and value.islower() and value.isalpha() and len(value) >= 6


def _is_secret(name: str, kind: str, is_sure: bool, value: str) -> bool:
    if is_stand_in(value) or "://" in value or value.startswith(("/", "./", "../", "~/", "-----")):
        return value[0] == "/" and len(value) >= 20 and _is_base64(value)
    words = words_of(value[:200])
    if " " in value:
        is_phrase = name.isupper() or "phrase" in name.lower()
        return is_sure and is_phrase and value[0].islower() and _KINDS.keys().isdisjoint(words)
    if re.search(r"\.(?:json|pem|key|txt|ya?ml|env|crt|p12|html|[jt]s|py|go)$", value[-8:]):
        return False
    if not is_sure:
        return len(value) >= (16 if kind == "key" else 8) and looks_generated(value) and not _is_phrase(value)
    if looks_generated(value):
        return True
    # The name again, or the name of a variable or header: ACCESS_TOKEN = "access_token", apiKey: "X-Api-Key".
    is_a_name = "".join(words) in "".join(words_of(name)) or words[:1] == ["x"] or re.fullmatch(r"[A-Z_]+", value)
    return not is_a_name and len(value) >= (4 if kind == "password" else 6)


def _is_base64(value: str) -> bool:
    return re.fullmatch(r"[A-Za-z0-9+/]+=*", value) is not None and sum(map(str.isupper, value)) > len(value) / 5


def _is_phrase(value: str) -> bool:
    """Such as cache:user:1001 or 2024-01-15T10:00, which have digits and are no secret."""
    return not any(len(part) >= 8 for part in re.findall(r"[A-Za-z0-9]+", value[:200])) and len(value) < 32
