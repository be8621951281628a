"""Opens the daemon's sockets inside a job's network namespace, before the job starts.

It runs in a child of the warden. Inside bubblewrap, nothing has the right to ports below 1024.
"""

import _socket
import os
import struct

from aidaemon.sandbox import kernel

_NAMES_PORT = 53


def open_in_job(info: int, ports: list[int], courier: int) -> None:
    """bubblewrap writes `"child-pid": N` to `info`, among other JSON."""
    text = b""
    while b"}" not in text and (more := os.read(info, 4096)):
        text += more
    if not text:
        return
    pid = int(text.partition(b'"child-pid":')[2].split(b",")[0].strip(b" \n}"))
    kernel.enter_network_of(pid)
    # The namespace has only a loopback, so "every address" is no more than that.
    opened = [_socket.socket(_socket.AF_INET, _socket.SOCK_DGRAM)]
    opened[0].bind(("", _NAMES_PORT))
    for port in ports:
        opened.append(_socket.socket())
        opened[-1].bind(("", port))
        opened[-1].listen(128)
    descriptors = struct.pack(f"{len(opened)}i", *(one.fileno() for one in opened))
    rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptors)
    _socket.socket(fileno=courier).sendmsg([b"!"], [rights])
