"""Running scripts and commands for a skill: where, with what, and with whose consent."""
