import pytest

from tests.features.delegates.plays import Play


@pytest.fixture
def play(model):
    model.default = play = Play()
    return play


@pytest.fixture
def paid(site):
    amounts = []

    def pay(amount: int) -> str:
        amounts.append(amount)
        return f"paid {amount}"

    site.add_tool(pay, needs_approval=True)
    return amounts
