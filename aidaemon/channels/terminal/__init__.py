"""The chat prompt: a client of the daemon, over a WebSocket."""
