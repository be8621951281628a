import openai
import pytest

from tests.harness import CHAT_TOKEN


@pytest.fixture
async def client(site):
    """The real client, which by default sends a failed request twice more."""
    await site.start(provider="retries = 1")
    async with openai.AsyncOpenAI(base_url=f"{site.url}/v1", api_key=CHAT_TOKEN) as client:
        yield client
