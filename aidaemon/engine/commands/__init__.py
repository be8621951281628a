"""Chat commands: the same on every channel, and none of them calls a model."""
