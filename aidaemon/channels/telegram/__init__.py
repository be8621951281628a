"""Telegram, by long polling. Start reading at `platform.py`."""
