"""The web console. Only `door` and `channel` are loaded before a page is first asked for."""
