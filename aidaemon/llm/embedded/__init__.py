"""Models on this machine, each in a child process: for chat, for vectors and for speech.

The daemon imports `chat`, `encoder.process`, `speech` and what those need. The other modules need
the `local` extra, are slow to import, and run only in a child. This one imports nothing, since
the encoder's child would pay for it in memory.
"""
