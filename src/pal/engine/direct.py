"""Messages that need no model: pure arithmetic, and the time."""

import re
import time

_POLITE = r"^(?:(?:hey|hi|please|pal)[, ]+)*|(?:[, ]+please)?[\s?.!=]*$"
_LEAD_IN = r"^(?:what is|what's|whats|how much is|calculate|compute|calc)[ :]+"
_TIME = r"what time is it|(?:(?:what(?: is|'s|s)|tell me) )?the (?:current )?time|current time"
_DATE = r"what (?:day|date) is (?:it|today)|(?:what(?: is|'s|s) )?(?:the (?:current )?date|today's date)|current date"
_WORDS = {
    r"(?<=[\d)]) ?(?:x|\u00d7|times|multiplied by) ?(?=[\d(.-])": "*",
    r"\u00f7|divided by": "/",
    r"plus": "+",
    r"minus|\u2212": "-",
    r"\^": "**",
    r"\bmod\b": "%",
    r"^([\d.]+) ?(?:%|percent) of ": r"(\1/100)*",
    r"(?:the )?square root of ([\d.]+)$": r"sqrt(\1)",
}
# A date, a range, a telephone number, a screen's size or a hexadecimal number, and not a sum.
_LOOKALIKE = r"\d+(?:[-/]\d+)+|\(\d+\) ?[\d-]+|\+\d[\d -]+|\d{3,4}x\d{3,4}"
_PAIR = r"(?!9/11$|24/7$)\d+[/x]\d+"  # After "what is", these are sums.


def direct_answer(message: str) -> str | None:
    if len(message) > 250 or "\n" in message:
        return None
    text = re.sub(_POLITE, "", message.strip().lower().replace("\u2019", "'"))
    if re.fullmatch(rf"(?:{_TIME})(?: (?:right )?now)?", text):
        return time.strftime("%H:%M %Z, on %A, %Y-%m-%d.")
    if re.fullmatch(rf"(?:{_DATE})(?: today)?", text):
        return time.strftime("%A, %Y-%m-%d.")
    expression = re.sub(_LEAD_IN, "", text)
    # After a digit, a final "!" is a factorial.
    if not re.search(r"\d", text) or re.search(r"[\d)]!|\b0x", message):
        return None
    if re.fullmatch(_LOOKALIKE, expression) and (expression == text or not re.fullmatch(_PAIR, expression)):
        return None
    return _calculated(expression)


def _calculated(expression: str) -> str | None:
    for words, sign in _WORDS.items():
        expression = re.sub(words, sign, expression)
    # Most messages end here, and skip the import. A sign after % makes it a percentage, of who knows what.
    if re.search(r"[a-df-pu-z]|% ?[-+]", expression):
        return None
    from pal.base.arithmetic import NoResultError, NotArithmeticError, calculate

    # In much of the world 1,234 is a decimal, so only two commas or a point make them thousands.
    grouped = r"(?<![\d,.])\d{1,3}(?:(?:,\d{3}){2,}|,\d{3}(?=\.\d))(?![\d,])"
    try:
        return calculate(re.sub(grouped, lambda match: match[0].replace(",", ""), expression).strip())
    except NoResultError as error:
        return str(error)
    except NotArithmeticError:
        return None
