"""Tells, without a model call, whether a message goes on with the previous subject."""

import re
from dataclasses import dataclass
from typing import Literal

from aidaemon.core.words import keywords, rough_stem, stems, words
from aidaemon.skills.skill import Skill

# Words with which people steer work that is under way. They name no subject of their own.
_STEERING = frozenset(
    """
    yes yeah yep yup nope ok okay sure fine good great right wrong correct agreed sounds looks
    thanks thank thx cool nice perfect hmm oh ah wait actually really well sorry now still yet
    go going ahead continue proceed keep carry next more less again further deeper done finish
    first second third fourth fifth last other others another rest remaining previous above same
    one ones two three point points step steps part item items option options suggestion thing
    explain elaborate expand clarify mean meant detail details detailed example examples show tell
    give make fix apply change try redo retry rewrite shorter longer simpler better instead else
    anything everything something only bit little most important think like want need work works
    oui non ouais accord merci vas allez allons continuez suite encore plus ensuite explique
    да нет ок хорошо ладно спасибо давай давайте продолжай продолжайте дальше еще подробнее
    ja nein danke weiter mach mehr sí si vale gracias sigue continúa adelante más
    好 的 是 对 嗯 请 继 续 谢 可 以 吧 下 一 步 再 详 细 说 不 行 了
    """.split()  # noqa: SIM905
)
_POINTS_BACK = re.compile(
    r"\A\W*(?:and|also|but|so|then|what about|how about|what if|et|mais|а|и|но)\b"
    r"|\b(?:that|those|these|them|you (?:said|mentioned|suggested|found)|ça|cela|это)\b",
    re.IGNORECASE,
)
_EXCERPT_CHARS = 4000

Verdict = Literal["same", "unsure", "moved on"]


@dataclass(frozen=True)
class Exchange:
    text: str
    reply: str


def has_topic(message: str) -> bool:
    return bool(_topics(message))


def _topics(message: str) -> set[str]:
    return {
        rough_stem(word)
        for word in keywords(message[:_EXCERPT_CHARS])
        if not _STEERING.issuperset(words(word)) and not word.isdigit()
    }


def subject_of(message: str, skill: Skill, previous: Exchange) -> Verdict:
    topics = _topics(message)
    context = " ".join(
        (
            skill.name,
            skill.description,
            previous.text[:_EXCERPT_CHARS],
            previous.reply[-_EXCERPT_CHARS:],
        )
    )
    shared = len(topics & stems(context))
    points_back = _POINTS_BACK.search(message, 0, _EXCERPT_CHARS) is not None
    if shared * 2 >= len(topics) or (points_back and len(topics) - shared <= 1):
        return "same"
    answers_a_question = previous.reply.rstrip(" \n*_").endswith(("?", "？")) and not (
        message.rstrip().endswith(("?", "？"))
    )
    if shared or points_back or answers_a_question or "```" in message:
        return "unsure"
    return "moved on"
