import pytest

from aidaemon.core.erasure import FORGOTTEN
from aidaemon.features.memory.gist import Gist

CAR = Gist("car", "At Zorvath's garage until Monday 2027-01-04")
HOME = Gist("home", "Lives in New York with two cats")
JOB = Gist("employer", "Works at Initech as Senior Software Engineer")
SISTER = Gist("sister", "Ilsabet, allergic to walnuts")


@pytest.mark.parametrize(
    ("gist", "before", "after"),
    [
        (CAR, "Hello. Your car is at zorvath's garage. Bye", "Hello. Your car is at #. Bye"),
        (HOME, "My home is New York", "My home is #"),
        (JOB, "Initech is my employer", "# is my employer"),
        (SISTER, "No walnuts for Ilsabet.", "No #."),
        (Gist("diet", "Does not eat meat or fish"), "I don't eat meat or fish", "I don't #"),
        (Gist("policy", "Number 4417093 with Axa"), "Is policy 4417093 paid?", "Is policy # paid?"),
    ],
)
def test_a_fact_is_found_in_other_words(gist, before, after):
    assert gist.erased_from(before) == after.replace("#", FORGOTTEN)


@pytest.mark.parametrize(
    ("gist", "text"),
    [
        (CAR, "Wash the car on Monday. The garage is shut until 2027."),
        (HOME, "The New York Times says so"),
        (HOME, "I have two new ideas"),
        (JOB, "This software works well"),
        (SISTER, "Ilsabet called. I like walnuts."),
    ],
)
def test_a_sentence_about_something_else_stays(gist, text):
    assert gist.erased_from(text) == text
