"""Each preset, against the lab's stand-in for its exporter."""

from pathlib import Path

import pytest
from harness import CROSSTALK_LAB, causes_in, summary_of

INCAST = Path(__file__).with_name("kernel_incast.toml")


@pytest.mark.parametrize("preset, third_port, has_pauses", [
    ("cumulus", "swp3", True),
    *[pytest.param(*each, marks=pytest.mark.long) for each in [
        ("sonic", "Ethernet8", False), ("sonic-gnmic", "Ethernet8", True),
        ("openconfig", "Ethernet3/1", False), ("junos", "et-0/0/3", False),
        ("snmp", "Ethernet3", True),
    ]],
])
def test_a_preset_finds_the_ports_and_reads_their_counters(
    lossless, preset, third_port, has_pauses
):
    settings = ["plan.phase=4s"] if preset == "cumulus" else []
    command = lossless.scenario(INCAST, *settings)
    done = lossless.run(CROSSTALK_LAB, "export", preset, "--", *command, timeout=400)
    summary = summary_of(done)
    assert done.stderr.index("Switch counters found") < done.stderr.index("Load:")
    assert "left out" not in done.stderr
    etl = summary["workloads"]["etl"]
    assert etl["alone"]["counters"]["discards"] == 0
    # The search for the ports has its own timing, which must not shorten the phase or its warm-up.
    assert etl["alone"]["bytes_sent"] > 5 * 0.97 * etl["alone"]["goodput_Gbps"] * 1e9 / 8
    assert causes_in(summary) == ({"pfc_pause": ["h3"]} if has_pauses else {})
    assert etl["priority"] == (None if preset == "snmp" else 3)
    peers = {(port["device"], port["port"]): port["peer"] for port in summary["ports"]}
    assert peers["s1", third_port] == "h3/eth0"
