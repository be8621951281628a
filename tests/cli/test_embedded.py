"""The whole way of a message, with a real model."""

import pytest

from tests.llm.test_embedded import weights  # noqa: F401 (a fixture)


@pytest.mark.slow
@pytest.mark.timeout(900)  # Allows for the first download.
async def test_a_real_model_answers_and_why_shows_the_skill(site, weights, home, monkeypatch):  # noqa: F811
    # Found in the cache, it stops at 1,024 tokens. As `model_path`, it may ramble on for minutes.
    (home / "models").mkdir()
    (home / "models" / weights.name).symlink_to(weights)
    monkeypatch.setenv("CACHE_DIRECTORY", str(home))
    site.config_file.write_text(
        '[daemon]\nstate_dir = "state"\n[provider]\ntimeout_secs = 600\n[embedded]\nthreads = 1\n'
    )
    said = await site.cli("chat", stdin="please review this PR\n/why\n")
    answer, _, why = said.out.partition("About your message")
    assert answer.strip()
    assert "couldn't answer" not in answer
    assert "- Code Review (version" in why.partition("**Model calls**")[0]
    assert "answered in" in why
