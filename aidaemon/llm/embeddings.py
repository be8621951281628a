"""Reads the answer of an embeddings endpoint."""

import math
from array import array

from aidaemon.core.intake import MAX_LISTED_VALUES, read_json
from aidaemon.llm.assembly import Garbled


def read_vectors(answer: bytes, count: int) -> tuple[list[bytes], int]:
    """Vectors of length 1 in the order of the texts, and the tokens counted, or 0."""
    try:
        body = read_json(answer, MAX_LISTED_VALUES)
        items = sorted(body["data"], key=lambda item: item.get("index") or 0)
        vectors = [_unit(item["embedding"]) for item in items]
        tokens = int((body.get("usage") or {}).get("prompt_tokens") or 0)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise Garbled("the answer is not a list of embeddings") from error
    if len(vectors) != count or len(set(map(len, vectors))) != 1:
        raise Garbled("the answer does not hold one embedding for each text")
    return vectors, tokens


def _unit(numbers: list[float]) -> bytes:
    length = math.hypot(*numbers)
    if not 0 < length < math.inf:
        raise ValueError("the vector has no direction")
    return array("f", [number / length for number in numbers]).tobytes()
