"""The daemon as a model, for any OpenAI client."""
