"""Runs hosts as QEMU guests. Each has its own kernel, so it can use Soft-RoCE."""

import os
import subprocess
from pathlib import Path

from .image import Image, cache_folder
from .settings import DPDK_PCI_SLOT, Host, Nic, Settings
from .system import LabError, batch, run, say, start

ACCELERATORS = ("auto", "kvm", "tcg")
IOMMU = ["-machine", "q35,kernel-irqchip=split", "-device", "intel-iommu,intremap=on"]


def machine(image: Image, accelerator: str, kernel_arguments: str, cores: int = 1) -> list[str]:
    # If a machine can only have one CPU, TCG leaves out the guest's memory barriers. A virtio NIC
    # can then miss a notification, and never send again. So the machine has room for a second CPU,
    # which nr_cpus hides from Linux.
    return [
        "qemu-system-x86_64", "-accel", accelerator, "-cpu", "max", "-m", "1G",
        "-smp", f"{cores},maxcpus={max(cores, 2)}",
        "-nodefaults", "-display", "none", "-no-reboot", "-serial", "stdio",
        "-kernel", str(image.kernel),
        "-append",
        f"console=ttyS0 quiet panic=-1 mitigations=off nr_cpus={cores} {kernel_arguments}",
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


def nic_arguments(nic: Nic, pci_model: str | None) -> list[str]:
    """`pci_model` is set for the NIC that DPDK drives through vfio-pci."""
    tap = f"tap,id={nic.name},ifname={nic.outer_name},script=no,downscript=no"
    common = f"netdev={nic.name},romfile=,mac={nic.mac}"
    if pci_model == "virtio":
        return ["-netdev", f"{tap},queues=2", "-device",
                f"virtio-net-pci,{common},addr={DPDK_PCI_SLOT},disable-legacy=on,iommu_platform=on,"
                "mq=on,rss=on,vectors=6"]
    if pci_model:
        return ["-netdev", tap, "-device", f"{pci_model},{common},addr={DPDK_PCI_SLOT}"]
    # The kernel's interfaces get no offloads, so that the switch sees MTU-sized frames with
    # complete checksums. On dpdkN a packet socket uses none, but DPDK's virtio driver may.
    offloads = "on" if nic.name.startswith("dpdk") else "off"
    return ["-netdev", tap, "-device",
            f"virtio-net-pci,{common},csum={offloads},host_tso4={offloads},host_tso6={offloads}"]


def start_host(
    host: Host, settings: Settings, image: Image, accelerator: str
) -> "subprocess.Popen[bytes]":
    kernel_arguments = f"start_script={host.start_script}"
    if settings.dpdk_nic:
        kernel_arguments += " intel_iommu=on iommu=pt hugepages=160"
    # On a NIC that may be real, the agent needs a core for itself and for each DPDK thread.
    cores = 1 if settings.dpdk_nic in (None, "virtio") else 3
    command = machine(image, accelerator, kernel_arguments, cores) + [
        *(IOMMU if settings.dpdk_nic else []),
        "-initrd", str(image.initrd),
        "-virtfs", "local,path=/,mount_tag=machine,security_model=none,readonly=on,multidevs=remap",
    ]
    lines = []
    for nic in host.nics(settings):
        pci_model = settings.dpdk_nic if nic.name == "dpdk0" else None
        mode = "tap multi_queue" if pci_model == "virtio" else "tap"
        lines += [
            f"tuntap add {nic.outer_name} mode {mode}",
            f"link set dev {nic.outer_name} mtu {nic.mtu} master {nic.bridge} up",
        ]
        command += nic_arguments(nic, pci_model)
    batch("ip", lines)
    return start(command, host.log)
