from aidaemon.core.recent import Recent


def test_what_was_used_longest_ago_makes_room():
    recent = Recent(3)
    for key in "abc":
        recent.put(key, key.upper())

    recent.get("a")
    recent.put("b", "again")
    recent.put("d", "D")

    assert [recent.get(key) for key in "abcd"] == ["A", "again", None, "D"]
