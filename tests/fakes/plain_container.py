"""Runs aidaemon as a plain container would: with no Landlock and no new namespaces."""

import ctypes
import errno
import os
import struct
import sys

# The numbers of clone and unshare.
CALLS = {"x86_64": (56, 272), "aarch64": (220, 97)}
CLONE3, LANDLOCK, NEW_MOUNTS_OR_USER = 435, 444, 0x10020000
LOAD, IF_EQUAL, IF_ANY_BIT, RETURN, FAIL, ALLOW = 0x20, 0x15, 0x45, 0x06, 0x50000, 0x7FFF0000


def restrict():
    clone, unshare = CALLS[os.uname().machine]
    steps = [(LOAD, 0, 0, 0)]
    for call, error in ((LANDLOCK, errno.ENOSYS), (CLONE3, errno.ENOSYS), (unshare, errno.EPERM)):
        steps += [(IF_EQUAL, 0, 1, call), (RETURN, 0, 0, FAIL | error)]
    steps += [(IF_EQUAL, 0, 3, clone), (LOAD, 0, 0, 16), (IF_ANY_BIT, 0, 1, NEW_MOUNTS_OR_USER)]
    steps += [(RETURN, 0, 0, FAIL | errno.EPERM), (RETURN, 0, 0, ALLOW)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
    no_new_privileges, set_seccomp, as_filter = 38, 22, 2
    assert prctl(no_new_privileges, word(1), word(0), word(0), word(0)) == 0
    assert prctl(set_seccomp, word(as_filter), program) == 0


if __name__ == "__main__":
    restrict()
    os.execv(sys.executable, [sys.executable, "-m", "aidaemon", *sys.argv[1:]])
