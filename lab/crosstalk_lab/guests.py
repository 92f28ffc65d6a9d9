"""Runs hosts as QEMU guests. Each has its own kernel, so it can use Soft-RoCE."""

import os
import subprocess
from pathlib import Path

from .image import Image, cache_folder
from .settings import Host, Settings
from .system import LabError, batch, run, say, start

ACCELERATORS = ("auto", "kvm", "tcg")


def machine(image: Image, accelerator: str, kernel_arguments: str) -> list[str]:
    return [
        "qemu-system-x86_64", "-accel", accelerator, "-cpu", "max", "-smp", "1", "-m", "1G",
        "-nodefaults", "-display", "none", "-no-reboot", "-serial", "stdio",
        "-kernel", str(image.kernel),
        "-append", f"console=ttyS0 quiet panic=-1 mitigations=off {kernel_arguments}",
    ]


def kvm_boots(image: Image) -> bool:
    """Tries a boot, because in a nested virtual machine /dev/kvm may open and then hang."""
    try:
        # With no root to mount, the kernel panics, and QEMU exits.
        return "panic" in run(*machine(image, "kvm", ""), timeout=5)
    except LabError:
        return False


def choose_accelerator(image: Image, wanted: str) -> str:
    if wanted != "auto":
        return wanted
    if not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return "tcg"
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    failed_in = cache_folder() / "kvm-failed-in-boot"
    if not failed_in.exists() or failed_in.read_text() != boot_id:
        if kvm_boots(image):
            return "kvm"
        say("KVM cannot boot a guest here, so guests are emulated in software")
        failed_in.write_text(boot_id)
    return "tcg"


def start_host(
    host: Host, settings: Settings, image: Image, accelerator: str
) -> "subprocess.Popen[bytes]":
    command = machine(image, accelerator, f"start_script={host.start_script}") + [
        "-initrd", str(image.initrd),
        "-virtfs", "local,path=/,mount_tag=machine,security_model=none,readonly=on,multidevs=remap",
    ]
    lines = []
    for nic in host.nics(settings):
        lines += [
            f"tuntap add {nic.outer_name} mode tap",
            f"link set dev {nic.outer_name} mtu {nic.mtu} master {nic.bridge} up",
        ]
        # The kernel's interfaces get no offloads, so that the switch sees MTU-sized frames with
        # complete checksums. On dpdkN a packet socket uses none, but DPDK's virtio driver may.
        offloads = "on" if nic.name.startswith("dpdk") else "off"
        command += [
            "-netdev", f"tap,id={nic.name},ifname={nic.outer_name},script=no,downscript=no",
            "-device", f"virtio-net-pci,netdev={nic.name},romfile=,mac={nic.mac},"
            f"csum={offloads},host_tso4={offloads},host_tso6={offloads}",
        ]
    batch("ip", lines)
    return start(command, host.log)
