"""What an owner is told before anything runs on a host where no sandbox works."""

NOT_CONFINED = (
    "No sandbox works on this machine, so this is NOT confined. It can read, change and delete "
    "every file that aidaemon can, your keys and its own config and data among them, reach any "
    "host, the local network too, and leave programs behind."
)
