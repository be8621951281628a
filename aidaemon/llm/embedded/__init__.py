"""A chat model or an encoder on this machine, in a child process that speaks the OpenAI API.

The daemon imports `model`, `progress` and `protocol`. The other modules need the
`local` extra, are slow to import, and run only in the child.
"""

from aidaemon.llm.embedded.model import EmbeddedModel, installed
from aidaemon.llm.embedded.protocol import ENCODER_NAME, Launch, Served

__all__ = ["ENCODER_NAME", "EmbeddedModel", "Launch", "Served", "installed"]
