"""A script for each turn, since the requests of delegates come in no fixed order."""

from collections import defaultdict

from tests.fakes.model import Reply, tool_call


def delegate(*tasks, **more):
    return Reply(calls=[tool_call("delegate", {"task": task, **more}) for task in tasks])


def results(seen):
    """As a step, it answers with what its tools gave."""
    return " | ".join(m["content"] for m in seen.messages if m["role"] == "tool")


class Play:
    """Steps are kept by a line of the turn's message. After the last comes `results`."""

    def __init__(self):
        self.parts = {}
        self.seen = defaultdict(list)

    def __setitem__(self, line, steps):
        self.parts[line] = steps

    def __call__(self, seen):
        start = max(at for at, m in enumerate(seen.messages) if m["role"] == "user")
        lines = seen.messages[start]["content"].splitlines()
        line = next(line for line in lines if line in self.parts)
        self.seen[line].append(seen)
        done = sum(m["role"] == "assistant" for m in seen.messages[start:])
        return [*self.parts[line], results][done]
