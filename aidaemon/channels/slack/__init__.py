"""Slack, over Socket Mode. Start reading at `platform.py`."""
