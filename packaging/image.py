"""Makes an OCI image of the bundle and of busybox, which gives launchers their shell.

Usage: image.py OUTPUT    reads OUTPUT/bundle, and writes the image's archive beside it
"""

import gzip
import hashlib
import io
import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from bundle import copy_licences, output_of, owned_by_root, release_name

BUSYBOX = Path("/bin/busybox")
MEDIA_TYPE = "application/vnd.oci.image"


def make_file_system(bundle: Path, root: Path) -> None:
    shutil.copytree(bundle, root / "opt/crosstalk", symlinks=True)
    for name in ("bin", "dev", "etc", "proc", "root", "run", "sys", "tmp", "usr/share/licences"):
        (root / name).mkdir(parents=True)
    root.chmod(0o755)
    (root / "tmp").chmod(0o1777)
    shutil.copy(BUSYBOX, root / "bin")
    copy_licences([BUSYBOX], root / "usr/share/licences")
    for name in set(output_of(BUSYBOX, "--list").split()) - {"busybox"}:
        (root / "bin" / name).symlink_to("busybox")
    for program in (bundle / "bin").iterdir():
        (root / "bin" / program.name).symlink_to(f"/opt/crosstalk/bin/{program.name}")
    (root / "usr/bin").symlink_to("../bin")
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\n")


def digest_of(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def layout_of(layer: bytes, version: str) -> dict[str, bytes]:
    """Returns the files of an OCI image layout with this one layer."""
    files = {"oci-layout": b'{"imageLayoutVersion": "1.0.0"}'}

    def add_blob(kind: str, content: bytes) -> dict[str, object]:
        digest = digest_of(content)
        files["blobs/" + digest.replace(":", "/")] = content
        return {"mediaType": f"{MEDIA_TYPE}.{kind}", "digest": digest, "size": len(content)}

    configuration = {
        "architecture": "amd64", "os": "linux",
        "config": {"Env": ["PATH=/bin"], "Cmd": ["crosstalk", "--help"]},
        "rootfs": {"type": "layers", "diff_ids": [digest_of(layer)]},
    }
    manifest = add_blob("manifest.v1+json", json.dumps({
        "schemaVersion": 2, "mediaType": f"{MEDIA_TYPE}.manifest.v1+json",
        "config": add_blob("config.v1+json", json.dumps(configuration).encode()),
        "layers": [add_blob("layer.v1.tar+gzip", gzip.compress(layer, 6, mtime=0))],
    }).encode())
    manifest["annotations"] = {"org.opencontainers.image.ref.name": version,
                               "io.containerd.image.name": f"localhost/crosstalk:{version}"}
    files["index.json"] = json.dumps({"schemaVersion": 2, "manifests": [manifest]}).encode()
    return files


def main(output: Path) -> None:
    layer = io.BytesIO()
    with tempfile.TemporaryDirectory() as root, tarfile.open(fileobj=layer, mode="w") as archive:
        make_file_system(output / "bundle", Path(root))
        archive.add(root, ".", filter=owned_by_root)
    name = release_name(output / "bundle")
    with tarfile.open(output / f"{name}.oci.tar", "w") as archive:
        for path, content in layout_of(layer.getvalue(), name.split("-")[1]).items():
            member = tarfile.TarInfo(path)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
