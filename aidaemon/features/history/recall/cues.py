"""What there is in a message to search the past by."""

import re
from dataclasses import dataclass
from datetime import datetime

import regex

from aidaemon.features.history.recall.periods import period_in
from aidaemon.routing.search import smalltalk
from aidaemon.routing.search.terms import count_terms, ends

_READ_CHARS = 2000
_MOST_TERMS = 24
# General words are common, and so slow to look up. They only make up this number.
_FEW_TERMS = 10
# Words that any subject is spoken of with. They help to rank, and are no reason to recall.
_GENERAL = frozenset(
    count_terms(
        """
        able absolutely actually affirmative again ago agree almost already alright always another
        answer anymore anyone anything anyway appreciate around ask assist assistance away awesome
        back bad believe best better big bit bring bye call called cant certain certainly check
        cheers come complete consider continue cool correct course currently definitely describe
        detail different discuss done dont during earlier either else enjoy enough even ever every
        everything exactly example explain false feel few find fine first get give given glad go
        going gone gonna good got great guess happen hello help hey hi hmm honest hope hows idea im
        incorrect indeed information instead keep kind know last later like likely little long look
        lot made make many matter may maybe mean mention more most much need never new next nice
        nope nothing now oh ok okay once one only other own people perfect perhaps person place
        pleasure point possible possibly prefer pretty probably provide put question quite rather
        really recall recently regard remember remind reply response right said same say second see
        seem show someone something soon sorry sort sound speak start still stuff subject suppose
        sure take talk tell thank thanks thats thing think thought time today told tomorrow true try
        type uh um understand use usually want way well whats whens whether wish wonder wrong yeah
        yep yes yet youre yup
        alors aussi autre avoir bien bon chose déjà dire dit donc encore être faire fait merci non
        oui peu peut plus rappelle rien sais savoir souviens toujours tout très trop veux vraiment
        быть весь время всегда все говорил да делать еще знать знаешь можно может можешь надо
        напомни нет ничего нужно очень помнишь просто сейчас сказать спасибо только хорошо хочу
        什么 怎么 哪里 哪儿 我的 我们 你的 可以 一下 知道 记得 告诉 这个 那个 时候 现在 是什 在哪
        """
    )
)
# Small talk is about the assistant, or about nothing. These turn to the person, or to the past.
_OF_ONESELF = re.compile(
    r"\b(?:my|our|(?:did|do|have|had|was|were) (?:i|we)|remember|remind"
    r"|you (?:said|told|gave|found|wrote|sent|mentioned|suggested|recommended)"
    r"|did you (?:say|tell|give|find|write|send|mention|suggest|recommend)"
    r"|mon|ma|mes|notre|nos|ai-je|souviens|rappelle|meine?[mnr]?|mis?"
    r"|мо[йяеию]|мое(?:го|й)|наш[аеи]?|у меня|помнишь|напомни)\b|我的|我们|记得"
)
_OF_THE_ASSISTANT = re.compile(
    r"\b(?:you|your|yourself|bot|tu|toi|te|ton|ta|tes|vous|votre|vos|du|dich|dir|deine?"
    r"|ты|теб[яе]|тво[йяеи]|вы|вас|вам)\b|[你您]"
)
# These address it only to ask for something.
_POLITE = re.compile(
    r"\b(?:(?:can|could|would|will) you|do you (?:know|think)|peux-tu|pouvez-vous|kannst du"
    r"|ты можешь|ты знаешь)\b|你能|你知道"
)
# A capital in the middle of a sentence.
_NAME = regex.compile(r"[\w,] \p{Lu}\p{Ll}")


@dataclass(frozen=True)
class Cues:
    # The terms that say what it is about, and the others.
    subjects: list[str]
    general: list[str]
    # The times that it names, each from and to, in seconds since the epoch.
    spans: list[tuple[float, float]]
    # It speaks of the person, their past or someone by name, and is no request that anyone makes.
    is_personal: bool
    is_small_talk: bool


def cues_in(text: str, now: datetime) -> Cues:
    text = ends(text, _READ_CHARS)
    period = period_in(text, now)
    subjects = [term for term in count_terms(period.rest) if term not in _GENERAL]
    if len(subjects) > _MOST_TERMS:
        # A request stands before or after what was pasted with it.
        del subjects[_MOST_TERMS // 2 : -_MOST_TERMS // 2]
    general = [term for term in count_terms(text) if term not in subjects]
    del general[max(_FEW_TERMS - len(subjects), 0) :]
    named = _NAME.search(text) is not None
    if _OF_ONESELF.search(period.rest):
        return Cues(subjects, general, period.spans, True, not (subjects or period.spans))
    # Said of the assistant, one strange word is still small talk: "do you have a goldfish?"
    allowed = not named and _OF_THE_ASSISTANT.search(_POLITE.sub("", period.rest)) is not None
    return Cues(subjects, general, period.spans, named, len(smalltalk.topics(subjects)) <= allowed)
