"""Builds the filter on system calls, as classic BPF."""

import errno
import os
import struct
from collections.abc import Sequence

UNIX, INTERNET = (1,), (2, 10, 16)  # IPv4, IPv6, and netlink, which name look-ups use.

# For each processor: its audit number, and its column in the table of calls.
_MACHINES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}
_CALLS: dict[str, tuple[int, int | None]] = {
    "add_key": (248, 217),
    "clone": (56, 220),
    "clone3": (435, 435),
    "connect": (42, 203),
    "fallocate": (285, 47),
    "fanotify_init": (300, 262),
    "fcntl": (72, 25),
    "inotify_add_watch": (254, 27),
    "io_uring_setup": (425, 425),
    "ioctl": (16, 29),
    "keyctl": (250, 219),
    "listen": (50, 201),
    "mq_open": (240, 180),
    "mq_unlink": (241, 181),
    "msgctl": (71, 187),
    "msgget": (68, 186),
    "msgrcv": (70, 188),
    "msgsnd": (69, 189),
    "open": (2, None),
    "openat": (257, 56),
    "openat2": (437, 437),
    "pidfd_send_signal": (424, 424),
    "prlimit64": (302, 261),
    "request_key": (249, 218),
    "semctl": (66, 191),
    "semget": (64, 190),
    "semop": (65, 193),
    "semtimedop": (220, 192),
    "sendmmsg": (307, 269),
    "sendmsg": (46, 211),
    "sendto": (44, 206),
    "shmat": (30, 196),
    "shmctl": (31, 195),
    "shmget": (29, 194),
    "socket": (41, 198),
    "socketpair": (53, 199),
    "truncate": (76, 45),
    "unshare": (272, 97),
}
# These three kinds wait for the warden's answer under Landlock.
_ON_FILES = {
    "chmod": (90, None),
    "chown": (92, None),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "fchown": (93, 55),
    "fchownat": (260, 54),
    "futimesat": (261, None),
    "lchown": (94, None),
    "utime": (132, None),
    "utimensat": (280, 88),
    "utimes": (235, None),
}
_PRIORITIES = {
    "ioprio_set": (251, 30),
    "sched_setaffinity": (203, 122),
    "sched_setattr": (314, 274),
    "sched_setparam": (142, 118),
    "sched_setscheduler": (144, 119),
    "setpriority": (141, 140),
}
_SIGNALS = {
    "kill": (62, 129),
    "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240),
    "tgkill": (234, 131),
    "tkill": (200, 130),
}
# Programs do without these, as on a file system that has none.
_ATTRIBUTES = {
    "file_setattr": (469, 469),
    "fremovexattr": (199, 16),
    "fsetxattr": (190, 7),
    "getxattr": (191, 8),
    "getxattrat": (464, 464),
    "lgetxattr": (192, 9),
    "lremovexattr": (198, 15),
    "lsetxattr": (189, 6),
    "removexattr": (197, 14),
    "removexattrat": (466, 466),
    "setxattr": (188, 5),
    "setxattrat": (463, 463),
}
_CALLS |= {**_ON_FILES, **_PRIORITIES, **_SIGNALS, **_ATTRIBUTES}
_SHARED_IPC = [name for name in _CALLS if name.startswith(("mq_", "msg", "sem", "shm"))]
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_X32_CALLS = 0x40000000
_NEW_USER, _UNTRACED = 0x10000000, 0x00800000
_STREAM, _SEQPACKET, _TCP, _FAST_OPEN = 1, 5, 6, 0x20000000
_PUNCH_HOLE = 3
_TERMINAL_REQUESTS, _SOCKET_REQUESTS = 0x5400, 0x8900
# Each names a process that is to get a file's signals.
_SET_OWNER, _SET_OWNER_REQUESTS = (8, 15), (0x8901, 0x8902)


def _step(code: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, if_true, if_false, value)


_ALLOW = _step(_RETURN, 0x7FFF0000)
_DENY = _step(_RETURN, 0x50000 | errno.EACCES)
# Libraries fall back to an older call, which the filter can look into.
_ABSENT = _step(_RETURN, 0x50000 | errno.ENOSYS)
_UNSUPPORTED = _step(_RETURN, 0x50000 | errno.EOPNOTSUPP)
_UNKNOWN_REQUEST = _step(_RETURN, 0x50000 | errno.ENOTTY)
_HOLD = _step(_RETURN, 0x7FC00000)


def supported() -> bool:
    return os.uname().machine in _MACHINES and struct.calcsize("P") == 8


def held_calls(landlock: int) -> dict[int, str]:
    names = ("connect", *_ON_FILES, *_PRIORITIES, *(_SIGNALS if landlock < 6 else ()))
    column = _MACHINES[os.uname().machine][1]
    return {number: name for name in names if (number := _CALLS[name][column]) is not None}


def program(families: Sequence[int], landlock: int = 0) -> bytes:
    """Allows sockets of these families only, and closes the gaps in that version of Landlock."""
    rules = {
        "socket": _only(0, families),
        "clone": _only(0, [0], mask=_NEW_USER | _UNTRACED),
        "unshare": _only(0, [0], mask=_NEW_USER),
        **dict.fromkeys(("clone3", "io_uring_setup", "add_key", "keyctl", "request_key"), _ABSENT),
        # It would take a whole disk in one step. The C library then writes the blocks instead.
        "fallocate": _only(1, [_PUNCH_HOLE], otherwise=_UNSUPPORTED),
        # File systems have requests that do the same, and that change a file opened for reading.
        "ioctl": _only(
            1, [_TERMINAL_REQUESTS, _SOCKET_REQUESTS], 0xFF00, otherwise=_UNKNOWN_REQUEST
        ),
    }
    if UNIX[0] not in families:
        # One of a datagram pair could be pointed at any other socket.
        rules["socketpair"] = _only(1, [_STREAM, _SEQPACKET], mask=0xF)
    if landlock:
        rules |= dict.fromkeys(_SHARED_IPC, _DENY) | {"prlimit64": _only(0, [0])}
        rules |= dict.fromkeys(held_calls(landlock).values(), _HOLD)
        rules |= dict.fromkeys(_ATTRIBUTES, _UNSUPPORTED)
        # A watch would tell the names of files in any folder.
        rules |= dict.fromkeys(("inotify_add_watch", "fanotify_init"), _ABSENT)
        # That leaves plain TCP, and connect() as the only way to a peer.
        rules["listen"] = _DENY
        rules["socket"] = _only(0, families, then=_only(1, [_STREAM], 0xF, _only(2, [0, _TCP])))
        for name, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):
            rules[name] = _only(flags, [0], mask=_FAST_OPEN)
    if 0 < landlock < 6:
        rules["pidfd_send_signal"] = _ABSENT
        rules["fcntl"] = _only(1, _SET_OWNER, then=_DENY, otherwise=_ALLOW)
        rules["ioctl"] = _only(1, _SET_OWNER_REQUESTS, then=_DENY, otherwise=rules["ioctl"])
    if landlock in (1, 2):
        # These let a file be emptied without the right to write it.
        harmless = [0, 1, 2, 3, os.O_TRUNC | os.O_WRONLY, os.O_TRUNC | os.O_RDWR]
        rules["open"] = _only(1, harmless, mask=os.O_TRUNC | 3)
        rules["openat"] = _only(2, harmless, mask=os.O_TRUNC | 3)
        rules |= {"truncate": _DENY, "openat2": _ABSENT}
    machine, column = _MACHINES[os.uname().machine]
    # 32-bit calls have other numbers, and would slip past the rules.
    steps = [_step(_LOAD, 4), _step(_IF_EQUAL, machine, if_true=1), _ABSENT]
    steps += [_step(_LOAD, 0), _step(_IF_AT_LEAST, _X32_CALLS, if_false=1), _ABSENT]
    for name, rule in rules.items():
        if (number := _CALLS[name][column]) is not None:
            steps += [_step(_IF_EQUAL, number, if_false=len(rule) // 8), rule]
    return b"".join([*steps, _ALLOW])


def _only(
    argument: int,
    values: Sequence[int],
    mask: int = 0xFFFFFFFF,
    then: bytes = _ALLOW,
    otherwise: bytes = _DENY,
) -> bytes:
    # A match jumps over the tests that are left, and over `otherwise`.
    last = len(values) - 1 + len(otherwise) // 8
    tests = (_step(_IF_EQUAL, value, if_true=last - n) for n, value in enumerate(values))
    return b"".join([_step(_LOAD, 16 + 8 * argument), _step(_AND, mask), *tests, otherwise, then])
