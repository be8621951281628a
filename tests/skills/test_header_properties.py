"""Whatever a YAML library writes is read back as it was meant."""

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from aidaemon.skills.skillfile import parse_skill

PIECES = st.sampled_from(
    ["no", "1.10", "null", "fix", "é", "审", "🙂", "---", *" :#-[]{}'\"&*!|>%\\"]
)
TEXTS = st.lists(PIECES, min_size=1, max_size=12).map(lambda p: " ".join("".join(p).split()))
FIELDS = st.fixed_dictionaries(
    {
        "name": TEXTS.filter(bool),
        "description": TEXTS.filter(bool),
        "license": TEXTS.filter(bool),
        "metadata": st.dictionaries(st.sampled_from(["a", "b"]), TEXTS.filter(bool), min_size=1),
    }
)


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(
    FIELDS,
    st.sampled_from([None, '"', "'", "|", ">"]),
    st.sampled_from([20, 1000]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_a_header_survives_any_style_line_end_and_encoding(fields, style, width, end, encoding):
    header = yaml.safe_dump(fields, default_style=style, width=width, allow_unicode=True)
    skill = parse_skill(f"---\n{header}---\nBody\n".replace("\n", end).encode(encoding), "file")
    assert (skill.header, skill.body) == (fields, "Body")
    assert (skill.name, skill.description) == (fields["name"], fields["description"])
