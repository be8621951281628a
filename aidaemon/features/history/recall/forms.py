"""English words that no stemmer joins. People ask "what did I buy?" of "I bought a kettle"."""

from aidaemon.routing.search.terms import stem

_IRREGULAR = """
become became | begin began begun | break broke broken | bring brought | build built | buy bought
catch caught | child children | choose chose chosen | come came | draw drew drawn | drink drank
drive drove driven | eat ate eaten | fall fell fallen | feed fed | feel felt | fight fought
find found | fly flew flown | foot feet | get got | give gave given | go went gone | grow grew grown
hear heard | hide hid hidden | hold held | keep kept | learn learnt | leave left | lend lent
lose lost | make made | man men | meet met | pay paid | ride rode ridden | run ran | see saw seen
sell sold | send sent | shoot shot | sing sang sung | sleep slept | speak spoke spoken | spend spent
steal stole stolen | swim swam | take took taken | teach taught | throw threw thrown | tooth teeth
wake woke | wear wore worn | woman women | write wrote written
"""
_GROUPS = [tuple(map(stem, group.split())) for group in _IRREGULAR.replace("\n", "|").split("|")]
_FORMS = {form: group for group in _GROUPS for form in group}


def forms(term: str) -> tuple[str, ...]:
    return _FORMS.get(term, (term,))
