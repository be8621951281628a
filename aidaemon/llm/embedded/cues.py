"""What the form of an English message tells, before any model has read it."""

from functools import cache

import regex

from aidaemon.core.words import keywords

_STEM = 5
_CLAUSE = r"(?:^|[.,;:!?-]\s+|\n)\W*"
_WH = r"(?:what|who|where|which|why|how)(?:'?s)?\b"
_VERB = r"(?:is|are|am|was|were|does|did|should|(?:do|have|can|could|will) (?:i|we)|do (?:you|u))\b"
# Each may be used in a pattern, between angle brackets.
_TERMS = {
    "file": r"(?<![\w@/.:-])(?:[\w.-]+/)*[\w-]+(?:\.[\w-]+)*\.[a-z][a-z\d]{1,4}\b(?!@)"
    r"(?<!\.(?:com|org|net))",
    # What follows is asked for, and not just spoken of or forbidden.
    "do": rf"(?:{_CLAUSE}|\b(?:and|then|please|pls|plz|kindly|now|ok|okay|mind|let's"
    r"|(?:can|could|would|will) (?:you|u)|you (?:can|may)|(?:you|like|want|need) to) )"
    r"(?:just |also )?(?<!(?:n't|\b(?:not|dont|never)) [^.,;]*)",
    "question": rf"(?:{_CLAUSE}(?:(?:so|and|hey|hi|ok|btw) )?(?:{_WH}|(?:when )?{_VERB}|when'?s\b)"
    rf"|\b(?:tell me|remind me|know) (?:{_WH}|when\b|if\b|my\b)|\bexplain\b"
    r"|^(?!.*\b(?:(?:can|could|would|will) (?:you|u)|please|pls|ok|okay)\b).*\?\s*$)",
    "me": r"\b(?:i|im|ive|me|my|mine|myself|we|our)\b",
    "keep": r"\b(?:rem[emb]+e?r|memori[sz]e|note(?! to\b)|(?:in|to) (?:mind|memory)|fyi"
    r"|(?:n't|dont|not|never) forget|you (?:should )?know|for (?:later|the record|future)"
    r"|from now on|call me|update|correction|hold on ?to"
    r"|(?:save|store|keep) (?:it|this|that|my))\b",
    "compose": r"^\W*(?:please |(?:can|could) you )?(?:write|draft|give|tell|suggest|recommend|help"
    r"|translate|review|summari[sz]e|list|name)\b",
    "remind": r"\b(?:rem[ind]{2,3}(?:ers?|ing|ed)?|timers?|alarms?|schedul\w+)\b",
    "time": r"\d ?(?:[ap]\.?m|h|hrs?|m|mins?|s|secs?)\b|\d:\d\d|\bat \d|\b(?:noon|midnight|tonight"
    r"|tomorrow|morning|afternoon|evening|daily|hourly|(?:second|minute|hour|day|week)s?)\b",
    "how": r"\bhow (?:do|can|should|would|to)\b",
    "day": r"\b(?:(?:every|each|next) )?(?:(?:mon|tues|wednes|thurs|fri|satur|sun|week)days?"
    r"|weekends?|tomorrow|tonight|(?<=every |each )(?:day|morning|evening))\b",
    "remove": r"(?:delet(?:e|ing)|remov(?:e|ing)|eras(?:e|ing)|wipe|drop|clear|trash|get rid of)\b",
}


@cache
def pattern(source: str) -> regex.Pattern[str]:
    whole = regex.sub(r"<(\w+)>", lambda term: f"(?:{_TERMS[term[1]]})", source)
    return regex.compile(
        whole.replace("'", "['\N{RIGHT SINGLE QUOTATION MARK}]"), regex.I | regex.S
    )


def has(source: str, text: str) -> bool:
    return bool(pattern(source).search(text))


def stems(text: str) -> set[str]:
    """Of the words that carry meaning. Rough, but it joins "allergy" and "allergic"."""
    return {word.removesuffix("s")[:_STEM] for word in keywords(text)}
