"""What a client has been streamed, which can't be taken back and must not come twice."""

import re

_NO_LETTER = re.compile(r"[\W_]+")
# A paragraph is looked for by this many samples, of this many letters.
_SAMPLES, _SAMPLE_CHARS = 16, 8


class Shown:
    def __init__(self) -> None:
        self.text = ""
        # The end of the text, since the last fresh start.
        self._current = ""

    def take_back(self, void: str) -> None:
        self._current = self._current.removesuffix(void)

    def add(self, text: str) -> str:
        """Gives what to send. A fresh start becomes a new paragraph."""
        gap = "\n\n" if text and self.text and not self._current else ""
        self._current += text
        self.text += gap + text
        return gap + text

    def rest_of(self, reply: str) -> str:
        """What the stored reply has beyond the stream, such as notes and links."""
        if reply.startswith(start := self._current.strip()):
            return reply[len(start) :]
        # It was tidied, mended or redacted after it was streamed.
        letters = _NO_LETTER.sub("", self.text)
        return "".join(f"\n\n{p}" for p in reply.split("\n\n") if not _is_mostly_in(letters, p))


def _is_mostly_in(letters: str, paragraph: str) -> bool:
    own = _NO_LETTER.sub("", paragraph)
    if own in letters:
        return True
    starts = range(0, max(len(own) - _SAMPLE_CHARS, 0) + 1, len(own) // _SAMPLES + 1)
    return 2 * sum(own[at : at + _SAMPLE_CHARS] in letters for at in starts) >= len(starts)
