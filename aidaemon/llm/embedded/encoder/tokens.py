"""Cuts text into tokens as SentencePiece's unigram model does, and looks up their rows.

The 250,000 tokens stay in an SQLite file. A tokenizer library would hold them in memory, where
they take more than all the layers do.
"""

import json
import math
import re
import sqlite3
import threading
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aidaemon.llm.embedded.encoder import MAX_TOKENS

_START, _END, _UNKNOWN = 0, 2, 3
_LONGEST_PIECE = 16
# SentencePiece scores an unknown character 10 below the rarest piece.
_UNKNOWN_SCORE = -30.4
_WORDS_KEPT = 4096
# What its normaliser does besides NFKC.
_DROPPED = re.compile("[\x01-\x08\x0b\x0e-\x1f\x7f\x8f\x9f]")
_WORD = re.compile("[^\\s\u200b-\u200f\u2581\ufeff\ufffd]+")


def write(
    path: Path, pieces: Sequence[tuple[str, float]], table: Iterable[NDArray[np.float32]]
) -> None:
    """`pieces` are those of tokenizer.json, with their scores. `table` has a row for each."""
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript("""
            PRAGMA journal_mode = OFF;
            CREATE TABLE pieces (piece TEXT PRIMARY KEY, id INTEGER, score REAL) WITHOUT ROWID;
            CREATE TABLE rows (id INTEGER PRIMARY KEY, scale REAL, steps BLOB);
        """)
        # Those with no score, such as </s>, are marks, which no text may spell.
        scored = sorted((piece, n, score) for n, (piece, score) in enumerate(pieces) if score)
        db.executemany("INSERT INTO pieces VALUES (?, ?, ?)", scored)
        for number, row in enumerate(islice(table, len(pieces))):
            scale = float(abs(row).max()) / 127 or 1
            steps = np.rint(row / scale).astype(np.int8).tobytes()
            db.execute("INSERT INTO rows VALUES (?, ?, ?)", (number, scale, steps))


class Tokens:
    def __init__(self, path: Path) -> None:
        address = f"{path.as_uri()}?mode=ro&immutable=1"
        self._db = sqlite3.connect(address, uri=True, check_same_thread=False)
        self._lock = threading.Lock()
        self._ids_of_word = lru_cache(_WORDS_KEPT)(self._likeliest)

    def ids(self, text: str) -> list[int]:
        words = _WORD.findall(unicodedata.normalize("NFKC", _DROPPED.sub("", text)))
        ids = chain.from_iterable(self._ids_of_word(f"\u2581{word}") for word in words)
        return [_START, *islice(ids, MAX_TOKENS - 2), _END]

    def rows(self, text: str) -> NDArray[np.float32]:
        query = "SELECT scale, steps FROM json_each(?) CROSS JOIN rows ON rows.id = value"
        scales, steps = zip(*self._each(query, self.ids(text)), strict=True)
        table = np.frombuffer(b"".join(steps), np.int8).reshape(len(steps), -1)
        return table * np.array(scales, np.float32)[:, None]

    def _likeliest(self, word: str) -> tuple[int, ...]:
        """The pieces that spell the word with the highest total score."""
        ends = range(1, len(word) + 1)
        spans = [(start, end) for end in ends for start in range(max(end - _LONGEST_PIECE, 0), end)]
        query = "SELECT pieces.* FROM json_each(?) CROSS JOIN pieces ON piece = value"
        found = self._each(query, list({word[start:end] for start, end in spans}))
        known = dict.fromkeys(word, (_UNKNOWN, _UNKNOWN_SCORE))
        known |= {piece: (number, score) for piece, number, score in found}
        # For each length, the best spelling of that much of the word.
        totals = [0.0] + [-math.inf] * len(word)
        spellings: list[tuple[int, ...]] = [()] * len(totals)
        for start, end in spans:
            if (piece := known.get(word[start:end])) and totals[start] + piece[1] > totals[end]:
                totals[end], before = totals[start] + piece[1], spellings[start]
                joins = piece[0] == _UNKNOWN and before[-1:] == (_UNKNOWN,)
                spellings[end] = before if joins else (*before, piece[0])
        return spellings[-1]

    def _each(self, query: str, values: Sequence[object]) -> list[Any]:
        with self._lock:
            return self._db.execute(query, [json.dumps(values, ensure_ascii=False)]).fetchall()
