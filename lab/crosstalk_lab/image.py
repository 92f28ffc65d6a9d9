"""Builds the guests' kernel and initial file system once, and caches them."""

import fcntl
import hashlib
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from .system import LabError, require, run, say, script

# Soft-RoCE loads without crc32_generic, but asks for it when a device is added.
MODULES = [
    "virtio_pci", "virtio_net", "9pnet_virtio", "9p", "overlay", "crc32_generic", "rdma_rxe",
    "uio_pci_generic", "8021q", "vrf", "sch_red", "sch_tbf", "tcp_dctcp", "bonding", "macvlan",
    "vfio_iommu_type1", "vfio_pci",
]


@dataclass(frozen=True)
class Image:
    folder: Path

    @property
    def kernel(self) -> Path:
        return self.folder / "vmlinuz"

    @property
    def initrd(self) -> Path:
        return self.folder / "initrd"


def cache_folder() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "crosstalk-lab"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def kernel_packages() -> list[str]:
    """Returns the packages of the kernel and its modules, which Ubuntu ships separately."""
    depends = run("apt-cache", "depends", "linux-image-amd64", "linux-image-generic")
    image = re.findall(r"Depends: (linux-image-\d\S+)", depends)[0]
    parts = re.findall(r"Depends: (linux-(?:modules|binary)-\S*\d\S+)",
                       depends + run("apt-cache", "depends", image))
    return [image, *dict.fromkeys(parts)]


def unpack_kernel(work: Path) -> Path:
    """Downloads and unpacks the distribution's kernel, without installing it."""
    try:
        run("apt-get", "download", *kernel_packages(), cwd=work, timeout=900)
    except (LabError, IndexError) as error:
        raise LabError(
            f"cannot download a kernel ({error}); run `apt-get update`, or use --light"
        ) from error
    kernel = work / "kernel"
    for package in work.glob("*.deb"):
        run("dpkg-deb", "--extract", package, kernel, timeout=300)
    if not (kernel / "lib").exists():
        (kernel / "lib").symlink_to("usr/lib")
    return kernel


def copy_modules(kernel: Path, boot: Path) -> None:
    version = next((kernel / "lib/modules").iterdir()).name
    run("depmod", "--basedir", kernel, version, timeout=300)
    listing = run(
        "modprobe", "--dirname", kernel, "--set-version", version, "--config", os.devnull,
        "--show-depends", "--all", *MODULES,
    )
    paths = [line[len("insmod "):].strip() for line in listing.splitlines() if "insmod " in line]
    for order, path in enumerate(dict.fromkeys(paths)):
        shutil.copy(path, boot / f"{order:02}-{Path(path).name}")


def build(work: Path) -> Image:
    kernel = unpack_kernel(work)
    root = work / "root"
    (root / "boot").mkdir(parents=True)
    copy_modules(kernel, root / "boot")
    shutil.copy(shutil.which("busybox") or "", root / "busybox")
    (root / "init").write_text(script("init.sh"))
    (root / "init").chmod(0o755)

    image = Image(work / "image")
    image.folder.mkdir()
    shutil.copy(next(kernel.glob("boot/vmlinuz-*")), image.kernel)
    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    run("busybox", "cpio", "-o", "-H", "newc", "-F", image.initrd, text=names, cwd=root)
    return image


def ensure() -> Image:
    cache = cache_folder()
    recipe = hashlib.sha256((script("init.sh") + " ".join(MODULES)).encode()).hexdigest()
    image = Image(cache / f"image-{recipe[:12]}")
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not image.folder.exists():
            require("busybox", "depmod", "modprobe")
            say(f"making the guests' image in {cache}; this happens once")
            work = cache / "unfinished"
            shutil.rmtree(work, ignore_errors=True)
            work.mkdir()
            build(work).folder.rename(image.folder)
            shutil.rmtree(work)
    return image
