import subprocess
import sys

PROGRAM = """
import sys
from aidaemon.cli import footprint
footprint.starting()
import openai
client = openai.AsyncOpenAI(api_key="x")
assert "openai.types.responses.response_stream_event" not in sys.modules
client.audio.transcriptions, client.embeddings, client.chat.completions, client.responses
from openai.types import Model
from openai.types.responses import Response
assert openai.types.chat.ChatCompletion and Model and Response
"""


def test_a_deferred_package_is_light_at_first_and_whole_when_asked():
    result = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


async def test_the_list_of_commands_is_made_without_the_engine(site):
    site.forks, site.program = False, [sys.executable, "-X", "importtime", "-m", "aidaemon"]
    shown = await site.cli("skills", "--help")
    assert "rollback" in shown.out and "promote" in shown.out
    assert "aidaemon.cli" in shown.err and "aidaemon.engine" not in shown.err
