"""Classes on the wire, and switches' endpoints with credentials."""

import sys
from pathlib import Path

import pytest
from harness import causes_in, read_until, run, summary_of

HERE = Path(__file__).parent
INCAST = HERE / "kernel_incast.toml"


def test_traffic_in_another_priority_than_the_stated_one_cannot_pass(lossless):
    command = lossless.scenario(INCAST, "plan.phase=1s", "etl.priority=1",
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


def test_an_endpoint_may_need_its_own_authority_a_certificate_and_a_token(light):
    make_certificate("server", "-addext", "subjectAltName=IP:198.19.1.1")
    make_certificate("client")
    Path("token").write_text("s3cret\r\n")
    read_until(light.start(sys.executable, HERE / "guarded_exporter.py").stdout, "serving")
    keys = ['ca_file = "server.pem"', 'cert_file = "client.pem"\nkey_file = "client.key"',
            'token_file = "token"']

    def run_without(missing):
        table = ["[[switch]]", 'url = "https://198.19.1.1:9443/metrics"',
                 *(key for key in keys if key != missing)]
        Path("incast.toml").write_text(INCAST.read_text() + "\n".join(table))
        done = light.run(*light.scenario("incast.toml", "plan.phase=200ms", "plan.warmup=0s"))
        assert done.returncode == 0, done.stderr
        return done.stderr

    assert "198.19.1.1:9443: crc_errors" in run_without(None)
    for key in keys:
        assert "198.19.1.1:9443: none" in run_without(key)
    stored = [path for path in Path().rglob("*") if path.is_file() and path.name != "token"]
    assert len(stored) > 10 and not any(b"s3cret" in path.read_bytes() for path in stored)
