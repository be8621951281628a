"""The web console. Only `routes` and `channel` are loaded before a page is first asked for."""
