"""Presets, the search for switch ports, classes on the wire, and endpoints with credentials."""

import sys
from pathlib import Path

import pytest
from harness import CROSSTALK_LAB, causes_in, read_until, run, summary_of

HERE = Path(__file__).parent
INCAST = """name = "incast"
hosts = "h[1-3]"
plan.rounds = 1
[[shuffle]]
name = "etl"
engine = "kernel"
from = "h1,h2"
to = "h3"
burst = "1MiB"
dscp = "CS1"
"""


@pytest.fixture
def incast(tmp_path):
    (tmp_path / "incast.toml").write_text(INCAST)
    return tmp_path / "incast.toml"


@pytest.mark.parametrize("preset, third_port, has_pauses", [
    ("cumulus", "swp3", True),
    *[pytest.param(*each, marks=pytest.mark.long) for each in [
        ("sonic", "Ethernet8", False), ("sonic-gnmic", "Ethernet8", True),
        ("openconfig", "Ethernet3/1", False), ("junos", "et-0/0/3", False),
        ("snmp", "Ethernet3", True),
    ]],
])
def test_a_preset_finds_the_ports_and_reads_their_counters(
    lossless, incast, preset, third_port, has_pauses
):
    settings = ["plan.phase=4s"] if preset == "cumulus" else []
    command = lossless.scenario(incast, *settings)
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


def test_traffic_in_another_priority_than_the_stated_one_cannot_pass(lossless, incast):
    command = lossless.scenario(incast, "plan.phase=1s", "etl.priority=1",
                                "checks=['etl.alone.counters.discards == 0']")
    done = lossless.run(*command)
    assert "carried it in priority 3, not 1, so the run will be inconclusive" in done.stderr
    assert causes_in(summary_of(done, 4))["wrong_class"] == ["h1", "h2", "h3"]


@pytest.mark.long
def test_the_doctor_measures_every_dscp_and_names_the_port_that_differs(lossless):
    lossless.set_fabric("pfc-isolated")
    report = lossless.doctor("--all-dscps", status=0)
    assert report["dscp_priorities"] == [{
        "end": "switch", "ports": ["h1", "h2", "h3"],
        "priorities": [3 if dscp == 26 else 0 for dscp in range(64)],
    }]
    lossless.set_fabric("pfc-isolated", faults=["remark:h2"])
    assert causes_in(lossless.doctor("--all-dscps", status=1))["wrong_class"] == ["h2"]


def make_certificate(name, *options):
    done = run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
               "-nodes", "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem",
               *options)
    assert done.returncode == 0, done.stderr


def test_an_endpoint_may_need_its_own_authority_a_certificate_and_a_token(light, incast):
    make_certificate("server", "-addext", "subjectAltName=IP:198.19.1.1")
    make_certificate("client")
    Path("token").write_text("s3cret\r\n")
    read_until(light.start(sys.executable, HERE / "guarded_exporter.py").stdout, "serving")
    keys = ['ca_file = "server.pem"', 'cert_file = "client.pem"\nkey_file = "client.key"',
            'token_file = "token"']

    def run_without(missing):
        table = ["[[switch]]", 'url = "https://198.19.1.1:9443/metrics"',
                 *(key for key in keys if key != missing)]
        incast.write_text(INCAST + "\n".join(table))
        done = light.run(*light.scenario(incast, "plan.phase=200ms", "plan.warmup=0s"))
        assert done.returncode == 0, done.stderr
        return done.stderr

    assert "198.19.1.1:9443: crc_errors" in run_without(None)
    for key in keys:
        assert "198.19.1.1:9443: none" in run_without(key)
    stored = [path for path in Path().rglob("*") if path.is_file() and path.name != "token"]
    assert len(stored) > 10 and not any(b"s3cret" in path.read_bytes() for path in stored)
