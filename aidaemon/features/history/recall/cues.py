"""What there is in a message to search the past by."""

import re
from dataclasses import dataclass
from datetime import datetime

from aidaemon.features.history.recall.periods import period_in
from aidaemon.routing.search import smalltalk
from aidaemon.routing.search.terms import count_terms, ends

_READ_CHARS = 2000
_MOST_TERMS = 32
# Words that any subject is spoken of with. They help to rank, and are no reason to recall.
_GENERAL = frozenset(
    count_terms(
        """
        able absolutely actually again ago agree almost alright already always another answer
        anymore anyone anything anyway appreciate around ask assist assistance away awesome back bad
        believe best better big bit bring call called certainly check cheers come consider continue
        cool correct course currently definitely describe detail different discuss done earlier
        else enough even ever every everything exactly example explain false feel few find fine
        first get give given glad go going gone gonna good got great guess happen hello help hey hi
        hmm honest hope idea indeed information instead keep kind know last later likely little
        long look lot made make many matter maybe mean mention more most much need never new next
        nice nope nothing now oh ok okay once one only other own perfect perhaps place pleasure
        possible possibly prefer pretty probably put question quite rather really recall recently
        remember remind reply response right said same say second see seem show someone something
        soon sorry sort sound speak start still stuff suppose sure take talk tell thank thanks thing
        think thought time today told tomorrow true try type uh um understand use usually want way
        well wish wonder wrong yeah yep yes yet yup like whats thats whens hows im youre dont cant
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
    r"\b(?:my|our|(?:did|do|have|had|was|were|am) (?:i|we)|did you|you (?:said|told)"
    r"|remember|remind|mon|ma|mes|notre|nos|ai-je|мо[йяеию]|мое(?:го|й)"
    r"|наш[аеи]?|у меня|помнишь|meine?[mnr]?|mis?)\b|我的|我们"
)
_OF_THE_ASSISTANT = re.compile(
    r"\b(?:you|your|yours|yourself|tu|toi|te|ton|ta|tes|vous|votre|vos|ты|теб[яе]|тво[йяеи]|вы|вас"
    r"|вам|du|dich|dir|deine?)\b|[你您]"
)


@dataclass(frozen=True)
class Cues:
    # The terms that say what it is about, and the others.
    subjects: list[str]
    general: list[str]
    # The times that it names, each from and to, in seconds since the epoch.
    spans: list[tuple[float, float]]
    is_small_talk: bool


def cues_in(text: str, now: datetime) -> Cues:
    text = ends(text, _READ_CHARS)
    period = period_in(text, now)
    subjects = [term for term in count_terms(period.rest) if term not in _GENERAL]
    if len(subjects) > _MOST_TERMS:
        # A request stands before or after what was pasted with it.
        del subjects[_MOST_TERMS // 2 : -_MOST_TERMS // 2]
    general = [term for term in count_terms(text) if term not in subjects]
    idle = _is_small_talk(period.rest, subjects, bool(period.spans))
    return Cues(subjects, general[: _MOST_TERMS - len(subjects)], period.spans, idle)


def _is_small_talk(text: str, subjects: list[str], dated: bool) -> bool:
    if _OF_ONESELF.search(text):
        return not (subjects or dated)
    topics = smalltalk.topics(subjects)
    # One strange word among familiar ones is allowed, as in "do you have a pet goldfish?"
    return len(topics) <= (len(subjects) > 2 and _OF_THE_ASSISTANT.search(text) is not None)
