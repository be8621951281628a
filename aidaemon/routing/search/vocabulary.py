"""Turns many long texts into postings, working out each distinct word once."""

from aidaemon.routing.search.postings import hashes_of, packed
from aidaemon.routing.search.terms import meaningful_words, stem

# No word spans one of ASCII's marks, so bytes can be cut there, many times faster than by a regex.
_CUT = bytes(b if b > 127 or chr(b).isalnum() or b in b"+#" else 32 for b in range(256)).lower()
_MOST_PIECES = 100_000


class Vocabulary(dict[bytes, bytes]):
    """The hashes of the terms in each piece of text so far."""

    def postings(self, text: str) -> bytes:
        """The same as `pack(count_terms(text))`."""
        return packed(self.hashes(text)) if text else b""

    def hashes(self, text: str) -> bytes:
        if len(self) > _MOST_PIECES:
            self.clear()
        pieces = text.encode(errors="replace").translate(_CUT).split()
        return b"".join(map(self.__getitem__, pieces))

    def __missing__(self, piece: bytes) -> bytes:
        hashes = self[piece] = hashes_of(map(stem, meaningful_words(piece.decode())))
        return hashes
