"""The tools that the model can call, one module a family."""
