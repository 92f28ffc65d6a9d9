# shellcheck shell=bash
# Makes roots of Debian 13 under build/debian13, and runs commands in them. It needs root.

roots=$PWD/build/debian13

make_root() {
  if [ ! -e "$1/etc/debian_version" ]; then
    scripts/install-packages roots
    mkdir -p "$roots"
    mmdebstrap --variant=apt --include=mount --mode=root --skip=check/qemu \
      --keyring=/usr/share/keyrings/debian-archive-keyring.gpg trixie "$1"
  fi
  cp /etc/resolv.conf /etc/hosts "$1/etc"
}

# Usage: within ROOT COMMAND. The checkout is /source there, and is read-only.
# It does not use chroot, within which the lab could make no user namespace.
within() {
  mkdir -p "$1/source"
  # shellcheck disable=SC2016
  unshare --mount --pid --fork bash -ec '
    mount --bind "$1" "$1"
    mount --bind -o ro . "$1/source"
    mount --rbind /dev "$1/dev"
    mount --rbind /sys "$1/sys"
    mount -t proc proc "$1/proc"
    cd "$1"
    pivot_root . mnt
    umount --lazy /mnt
    exec env -i HOME=/root LANG=C.UTF-8 PATH=/usr/sbin:/usr/bin CI=true \
      DEBIAN_FRONTEND=noninteractive bash -ec "$2"' within "$@"
}
