#!/busybox sh
# shellcheck shell=dash
# A guest's first process. Its root is this machine's, read-only, under a layer of its own memory.
# The kernel's command line gives $start_script.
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
# Without root outside, root's files belong to nobody here, and setuid would drop privileges.
mount -t overlay -o nosuid,lowerdir=/machine,upperdir=/memory/upper,workdir=/memory/work guest /guest
mount -t proc proc /guest/proc
mount -t sysfs sysfs /guest/sys
mount -t devtmpfs dev /guest/dev
ln -s /proc/self/fd /guest/dev/fd

export PATH=/usr/local/bin:/usr/sbin:/usr/bin
exec /busybox chroot /guest /bin/bash "${start_script:?}"
