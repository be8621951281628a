#!/bin/sh
# Becomes systemd, as process 1 of new namespaces. Every mount ends with them.
# Arguments: the root filesystem, an empty folder, the checkout, and the tests' site-packages.
set -eu
mount -t tmpfs -o mode=755 scratch "$2"
cd "$2"
mkdir lower upper work root
mount --bind "$1" lower
mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay root
cd root

mkdir opt/source opt/source/aidaemon opt/source/skills opt/source/systemd opt/source/tests
for part in aidaemon skills systemd tests; do
    mount --bind -o ro "$3/$part" "opt/source/$part"
done
mkdir opt/packages
mount --bind -o ro "$4" opt/packages

mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 tmpfs run
# The kernel lets bubblewrap mount a /proc only if one is in sight that has no part covered.
mkdir -p run/host/proc
mount -t proc proc run/host/proc

mount -t tmpfs -o mode=755 tmpfs dev
for name in null zero full random urandom tty; do
    cp -a "/dev/$name" dev/
done
mkdir dev/pts dev/shm
mount -t devpts -o newinstance,ptmxmode=0666 devpts dev/pts
ln -s pts/ptmx dev/ptmx

mkdir old
pivot_root . old
umount -l /old
mount --make-rshared /
exec env -i container=other /lib/systemd/systemd
