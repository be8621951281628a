"""The quick way to index a text gives what the plain way does, and so does indexing bit by bit."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from aidaemon.routing.search.postings import Field, Postings, pack
from aidaemon.routing.search.terms import count_terms
from aidaemon.routing.search.vocabulary import Vocabulary

WORDS = "Running runs the C++ c# node.js don't PDFTool v1.2 crème Помидоры 预订火车票 ＡＢＣ ﬁle"
PIECES = st.sampled_from([*WORDS.split(), *" \n\t-_/'’.,+#—，“\N{NO-BREAK SPACE}\N{SOFT HYPHEN}"])
TEXTS = st.lists(PIECES, max_size=30).map("".join)


@given(st.lists(TEXTS, max_size=3))
def test_postings_are_those_of_the_terms(texts):
    vocabulary = Vocabulary()
    for text in [*texts, "bee " * 300]:
        quick, plain = vocabulary.postings(text), pack(count_terms(text))
        assert sorted(np.frombuffer(quick, np.uint64)) == sorted(np.frombuffer(plain, np.uint64))


@given(st.lists(TEXTS, min_size=1, max_size=30), TEXTS)
def test_documents_added_one_by_one_score_the_same(texts, query):
    documents, postings = [pack(count_terms(text)) for text in texts], Postings()
    for document in documents:
        postings = postings.extended([document])
    fields = Field(postings, np.arange(len(texts))), Field.of(documents)
    grown, whole = (field.search(list(count_terms(query))).scores().tolist() for field in fields)
    assert grown == whole
