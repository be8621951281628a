"""The prompt, the history and the loop of model and tools. It knows no channel and no SQL."""
