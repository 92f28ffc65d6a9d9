"""Generates the man pages from the programs' --help output, so that they stay up to date.

Usage: manuals.py PROGRAMS_FOLDER OUTPUT_FOLDER
"""

import gzip
import re
import subprocess
import sys
from pathlib import Path

SEE_ALSO = (
    "The manual is in share/doc/crosstalk, and the examples are in share/crosstalk/examples, both"
    " under the installation prefix, which is /usr for the package."
)
ENVIRONMENT = {
    "CROSSTALK_HOSTS": "The host list, if neither --hosts nor --hostfile is given.",
    "CROSSTALK_KEY_FILE": "The key file, if --key-file is not given.",
    "CROSSTALK_SWITCHES": "URLs of the switches' counters, separated by commas.",
    "CROSSTALK_SSH": "The command that --launch ssh runs in place of ssh, with any options.",
}


def help_of(*command: str | Path) -> str:
    return subprocess.run([*command, "--help"], capture_output=True, text=True, check=True,
                          timeout=60).stdout.replace(str(command[0]), Path(command[0]).name)


def as_text(text: str) -> str:
    lines = text.strip().replace("\\", "\\e").replace("-", "\\-").splitlines()
    return "\n".join("\\&" + line.rstrip() for line in lines)


def as_listing(text: str) -> str:
    return f".nf\n{as_text(text)}\n.fi"


def page(name: str, purpose: str, sections: dict[str, str]) -> bytes:
    sections = {"NAME": f"{name} \\- {purpose}", **sections, "SEE ALSO": as_text(SEE_ALSO)}
    body = "".join(f".SH {title}\n{text}\n" for title, text in sections.items())
    return gzip.compress(f".TH {name.upper()} 1\n{body}".encode(), mtime=0)


def main(programs: Path, output: Path) -> None:
    overview = help_of(programs / "crosstalk")
    commands = re.findall(r"^  ([a-z]+) ", re.split("(?i)subcommands:", overview)[1], re.MULTILINE)
    (output / "crosstalk.1.gz").write_bytes(page("crosstalk", "load generator for AI fabrics", {
        "DESCRIPTION": as_listing(overview),
        "COMMANDS": "\n".join(
            f".SS {command}\n{as_listing(help_of(programs / 'crosstalk', command))}"
            for command in commands
        ),
        "ENVIRONMENT": "\n".join(
            f".TP\n.B {name}\n{as_text(meaning)}" for name, meaning in ENVIRONMENT.items()
        ),
    }))
    (output / "crosstalk-lab.1.gz").write_bytes(page("crosstalk-lab", "an emulated fabric", {
        "DESCRIPTION": as_listing(help_of(programs / "crosstalk-lab")),
    }))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
