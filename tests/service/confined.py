"""Runs a command under a unit's filter on system calls: confined.py UNIT COMMAND..."""

import ctypes
import errno
import os
import re
import subprocess
import sys
from pathlib import Path

ALLOW, REFUSE = 0x7FFF0000, 0x50000 | errno.EPERM

listing = subprocess.run(["systemd-analyze", "syscall-filter"], capture_output=True, text=True)
blocks = (re.sub("#.*", "", block).split() for block in listing.stdout.split("\n\n"))
groups = {block[0]: block[1:] for block in blocks if block}


def expanded(names):
    return {call for n in names for call in (expanded(groups[n]) if n in groups else [n])}


allowed = expanded(["@default"])
for line in re.findall("^SystemCallFilter=(.*)", Path(sys.argv[1]).read_text(), re.M):
    calls = expanded(line.lstrip("~").split())
    allowed = allowed - calls if line.startswith("~") else allowed | calls

seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(REFUSE))
for call in allowed:
    if (number := seccomp.seccomp_syscall_resolve_name(call.encode())) >= 0:
        seccomp.seccomp_rule_add(rules, ALLOW, number, 0)
assert seccomp.seccomp_load(rules) == 0
os.execv(sys.argv[2], sys.argv[2:])
