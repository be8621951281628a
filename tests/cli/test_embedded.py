"""The whole way of a message, with a real model."""

import pytest

from tests.llm.test_embedded import weights  # noqa: F401 (a fixture)


@pytest.mark.slow
@pytest.mark.timeout(900)  # Allows for the first download.
async def test_a_real_model_answers_and_why_shows_the_skill(site, weights, home, monkeypatch):  # noqa: F811
    # The cache also holds the model of an earlier release, which is passed over.
    (home / "models").mkdir()
    (home / "models" / weights.name).symlink_to(weights)
    (home / "models" / "SmolLM2-135M-Instruct-Q8_0.gguf").touch()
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
