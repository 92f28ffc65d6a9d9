"""Makes the portable bundle from a build, and from the libraries of the Debian that built it.

Usage: bundle.py BUILD OUTPUT    writes OUTPUT/bundle, and the archive beside it
"""

import hashlib
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
LOADER = LIBRARIES / "ld-linux-x86-64.so.2"
DPDK_DRIVERS = ["mempool_ring", "net_af_packet", "net_bnxt", "net_e1000", "net_i40e", "net_iavf",
                "net_ice", "net_ionic", "net_memif", "net_mlx5", "net_virtio", "net_vmxnet3"]
# These libraries load every plug-in in a fixed folder of the host, whatever its version. In the
# bundle's copy, that folder's name is made empty.
PLUGIN_FOLDERS = {
    "librte_eal.so": rb"/usr/lib/x86_64-linux-gnu/dpdk/pmds-[\d.]+\0",
    "libhwloc.so": rb"/usr/lib/x86_64-linux-gnu/hwloc\0",
}
# Their code is compiled into the program.
COMPILED_IN = ["/usr/include/boost/version.hpp", "/usr/include/CLI/CLI.hpp",
               "/usr/include/nlohmann/json.hpp", "/usr/include/protozero/version.hpp",
               "/usr/share/javascript/d3/d3.min.js"]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def needed_by(files: list[Path]) -> list[Path]:
    listing = output_of("ldd", *files)
    if missing := re.findall(r"(\S+) => not found", listing):
        sys.exit(f"error: {missing[0]} is not installed; run scripts/setup")
    return [Path(path) for path in re.findall(r"=> (/\S+)", listing)]


def copy_library(library: Path, folder: Path) -> None:
    """Keeps both the name that it is loaded by and the real name, which holds its version."""
    real = library.resolve()
    if not (folder / real.name).exists():
        content = real.read_bytes()
        if pattern := PLUGIN_FOLDERS.get(real.name.partition(".so")[0] + ".so"):
            content, count = re.subn(pattern, lambda found: bytes(len(found[0])), content)
            if count == 0:
                sys.exit(f"error: {real} does not name its plug-in folder; update PLUGIN_FOLDERS")
        (folder / real.name).write_bytes(content)
        shutil.copymode(real, folder / real.name)
    if not (folder / library.name).exists():
        (folder / library.name).symlink_to(real.name)


def copy_licences(files: list[Path], folder: Path) -> None:
    # dpkg knows some libraries by their path under /lib, and others by that under /usr/lib.
    patterns = {"*" + str(file.resolve()).removeprefix("/usr") for file in files}
    packages = sorted({line.partition(": ")[0]
                       for line in output_of("dpkg-query", "--search", *patterns).splitlines()
                       if not line.startswith("diversion")})
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses", dirs_exist_ok=True)
    for name in (package.partition(":")[0] for package in packages):
        shutil.copy(Path("/usr/share/doc", name, "copyright"), folder / f"{name}.copyright")
    versions = output_of("dpkg-query", "--show", "--showformat",
                         "${Package}: ${source:Package} ${source:Version}\n", *packages)
    with (folder / "PACKAGES").open("a") as listing:
        listing.write(versions)


def write_manifest(bundle: Path) -> None:
    (bundle / "SHA256SUMS").write_text("".join(
        f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.relative_to(bundle)}\n"
        for file in sorted(bundle.rglob("*")) if file.is_file()))


def owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = "root"
    return member


def make_bundle(build: Path, bundle: Path) -> None:
    shutil.rmtree(bundle, ignore_errors=True)
    for name in ("bin", "lib", "licences"):
        (bundle / name).mkdir(parents=True)
    output_of("strip", "-o", bundle / "bin/crosstalk", build / "bundle-launcher")
    output_of("strip", "-o", bundle / "lib/program", build / "crosstalk")
    for program in build.glob("*_perf"):
        (bundle / "bin" / program.name).symlink_to("crosstalk")

    loaded = [*LIBRARIES.glob("libibverbs/lib*-rdmav*.so"),
              *((LIBRARIES / f"librte_{name}.so").resolve(strict=True) for name in DPDK_DRIVERS)]
    libraries = sorted({LOADER, *loaded, *needed_by([build / "crosstalk", *loaded])})
    for library in libraries:
        copy_library(library, bundle / "lib")
    (bundle / "lib/crosstalk").symlink_to(LOADER.name)

    (bundle / "licences/PACKAGES").write_text(
        "Each Debian package in this bundle, with the source package that it was built from.\n"
        "The sources are at https://snapshot.debian.org/. In librte_eal and libhwloc, the name of\n"
        "the plug-in folder has been made empty.\n\n")
    copy_licences([*libraries, *map(Path, COMPILED_IN)], bundle / "licences")
    for name in ("docs", "examples", "presets"):
        shutil.copytree(SOURCE / name, bundle / name)
    for name in ("README.md", "CHANGELOG.md", "CONTRIBUTING.md"):
        shutil.copy(SOURCE / name, bundle)
    write_manifest(bundle)


def release_name(bundle: Path) -> str:
    return "-".join([*output_of(bundle / "bin/crosstalk", "--version").split(), "linux-x86_64"])


def main(build: Path, output: Path) -> None:
    make_bundle(build, output / "bundle")
    name = release_name(output / "bundle")
    with tarfile.open(output / f"{name}.tar.gz", "w:gz", compresslevel=6) as archive:
        archive.add(output / "bundle", name, filter=owned_by_root)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
