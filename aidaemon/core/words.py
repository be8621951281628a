"""One way to cut text into words, for every script."""

from itertools import groupby, pairwise

import regex

from aidaemon.core.text import normalized

# These scripts put no space between words (Korean attaches its particles), so each character
# stands as a word and a phrase is a run of them.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}\ufe0f]]"
WORD = regex.compile(rf"[{UNSPACED}\p{{So}}]|{_LETTER}+(?:\+\+|[+#](?!{_LETTER}))?", regex.VERSION1)
UNSPACED_RUN = regex.compile(f"[{UNSPACED}]+")

_STEM_CHARS = 5

_ENGLISH = """
a about after all also am an and any are aren as at be because been before being both but by can
could couldn d did didn do does doesn doing don down each for from had has have having he her here
him his how i if in into is isn it its just let ll m me might mine must my no nor not of off on
onto or our out over please re s shall she should so some such t than that the their them then
there these they this those to too up us ve very was wasn we were what when where which while who
whom whose why will with won would you your yours
"""
_FRENCH = """
à ai au aux avec c ça ce cela ces cet cette comment dans de des du elle elles en es est et il ils
j je l la le les leur lui ma mais mes moi mon n ne nos notre nous ou où par pas peux pourquoi
pouvez qu que quel quelle qui quoi sa se ses sont suis sur ta te tes toi tu un une vos votre vous y
"""
_RUSSIAN = """
а без бы был была были было в вам вас во вот вы где для до его ее если есть же за и из или им их
к как какая какие какой когда кто ли меня мне мой моя мы на нам нас не но о об он она они от по
пожалуйста почему при про с со так там тебе тебя то тут ты у уже что чтобы эта эти это этот я
"""
_GERMAN = """
aber auch auf aus bei bitte das dass dem den der dich dir ein eine einen einer für ich im ist
kannst mein meine mich mir mit nach nicht oder sie sind und von warum wie wir wo zu zum zur
"""
_SPANISH = """
al como cómo con cuál del el ella eso esta está este esto las lo los mi para pero por puedes qué
su sus una uno yo
"""
# Words that say nothing about a message's subject, in the form that `words` gives them.
STOPWORDS = frozenset((_ENGLISH + _FRENCH + _RUSSIAN + _GERMAN + _SPANISH).split())


def fold(text: str) -> str:
    """Remove the differences that a reader doesn't see as another word."""
    # One character can stand for 18. No real text doubles.
    folded = normalized("NFKC", text)[: 2 * len(text) + 1000].casefold()
    return folded.replace("i\u0307", "i").replace("ё", "е").replace("\N{SOFT HYPHEN}", "")


def words(text: str) -> list[str]:
    return WORD.findall(fold(text))


def keywords(text: str) -> list[str]:
    """The distinct words that carry meaning. Unspaced scripts give pairs of characters."""
    found: list[str] = []
    for unspaced, group in groupby(words(text), key=_is_unspaced):
        run = list(group)
        if unspaced:
            found += [f"{a} {b}" for a, b in pairwise(run)] or run
        else:
            found += [word for word in run if word[0].isalnum() and word not in STOPWORDS]
    return list(dict.fromkeys(found))


def rough_stem(word: str) -> str:
    """The start of a word stands for all its forms, in any language that inflects at the end."""
    return word.removesuffix("s")[:_STEM_CHARS]


def stems(text: str) -> frozenset[str]:
    return frozenset(map(rough_stem, keywords(text)))


def spaced(text: str) -> str:
    """The text as SQLite's full-text index needs it, to agree with `keywords`."""
    if text.isascii():
        return text
    return UNSPACED_RUN.sub(lambda run: f" {' '.join(run[0])} ", fold(text))


def _is_unspaced(word: str) -> bool:
    return not word.isascii() and UNSPACED_RUN.match(word) is not None
