"""One module a part of the console. Each has a table of its routes."""
