"""The part of each disk that files leave free, so that the database can always be written."""

import os

_BYTES, _INODES, _SHARE = 500 * 2**20, 10_000, 10
# Puts the files that can still be made on the same scale as the bytes.
_BYTES_PER_INODE = 2**18
_PLENTY = 2**60


def spare(place: "int | str | os.PathLike[str]", reserves: int = 1) -> int:
    """The bytes that are free beyond that many reserves. Below zero once they are broken into."""
    disk = os.statvfs(place)
    # Some file systems state no size, or no number of files.
    room = [_PLENTY]
    if whole := disk.f_blocks * disk.f_frsize:
        room.append(disk.f_bavail * disk.f_frsize - reserves * min(_BYTES, whole // _SHARE))
    if disk.f_files:
        inodes = disk.f_favail - reserves * min(_INODES, disk.f_files // _SHARE)
        room.append(inodes * _BYTES_PER_INODE)
    return min(room)
