"""The life of a message: intake, the turn, approvals, commands and delivery."""
