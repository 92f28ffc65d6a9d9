#!/busybox sh
# shellcheck shell=dash
# A guest's first process. It mounts the real machine's root read-only under a tmpfs overlay, and
# runs $start_script, which the kernel's command line sets.
set -e
/busybox mkdir -p /bin /proc /machine /memory /guest
/busybox mount -t proc proc /proc
/busybox --install -s /bin
export PATH=/bin

for module in /boot/*.ko*; do
  insmod "$module"
done

mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000,ro,cache=loose machine /machine
mount -t tmpfs memory /memory
mkdir /memory/upper /memory/work
# The lab runs without real root, so root's files belong to nobody here, and a setuid program would
# lose its privileges. Hence nosuid.
mount -t overlay -o nosuid,lowerdir=/machine,upperdir=/memory/upper,workdir=/memory/work guest /guest
mount -t proc proc /guest/proc
mount -t sysfs sysfs /guest/sys
mount -t devtmpfs dev /guest/dev
ln -s /proc/self/fd /guest/dev/fd

export PATH=/usr/local/bin:/usr/sbin:/usr/bin
exec /busybox chroot /guest /bin/bash "${start_script:?}"
