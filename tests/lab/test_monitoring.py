"""A real Prometheus reads the live metrics, and its promtool checks the exported ones."""

import json
import sys
from pathlib import Path

import pytest
from harness import BUILD, CROSSTALK, run, summary_of, wait_until

pytestmark = pytest.mark.long

BOTH = Path(__file__).parent / "both.toml"
PROGRAMS = BUILD / "prometheus/usr/bin"
CONFIGURATION = """
scrape_configs:
  - {job_name: crosstalk, scrape_interval: 1s, static_configs: [{targets: ["127.0.0.1:9471"]}]}
"""
QUERY = """import sys, urllib.parse, urllib.request
query = urllib.parse.urlencode({"query": sys.argv[1]})
print(urllib.request.urlopen("http://127.0.0.1:9090/api/v1/query?" + query, timeout=10).read()
      .decode())"""
NAME = 'a "quoted" \\ name'


@pytest.mark.alone
def test_prometheus_gets_the_final_verdict_and_slowdown_of_a_live_run(light):
    def values(query):
        done = light.run(sys.executable, "-c", QUERY, query)
        series = json.loads(done.stdout)["data"]["result"] if done.returncode == 0 else []
        return [(each["metric"], float(each["value"][1])) for each in series]

    Path("prometheus.yml").write_text(CONFIGURATION)
    prometheus = light.start(
        PROGRAMS / "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
        "--web.listen-address=127.0.0.1:9090", "--log.level=error")
    wait_until(lambda: values("up"), seconds=60)
    summary = light.measure(BOTH, f"name={NAME}", "checks=training.slowdown.mean<=1.1", status=1,
                            flags=["--metrics", "127.0.0.1:9471", "--out", "run"])
    wait_until(lambda: values("last_over_time(crosstalk_complete[5m]) == 1"))
    (verdict, _), = values("last_over_time(crosstalk_verdict[5m]) == 1")
    assert (verdict["verdict"], verdict["run"]) == ("fail", NAME)
    assert values('max_over_time(crosstalk_verdict{verdict="pass"}[5m]) > 0') == []
    (_, slowdown), = values(
        'last_over_time(crosstalk_slowdown_ratio{workload="training",statistic="mean"}[5m])')
    assert slowdown == pytest.approx(summary["workloads"]["training"]["slowdown"]["mean"]["value"])
    assert values("max_over_time(crosstalk_receive_bits_per_second[5m]) > 1e6")
    prometheus.inner.terminate()
    prometheus.communicate(timeout=30)

    summary_of(run(CROSSTALK, "report", "run", "--json", "--openmetrics", "crosstalk.prom"), 1)
    checked = run(PROGRAMS / "promtool", "check", "metrics",
                  input=Path("crosstalk.prom").read_text())
    assert (checked.returncode, checked.stderr) == (0, "")


def test_promtool_accepts_an_acceptance_tests_metrics(light):
    light.run(*light.accepting("--transport", "tcp", "--only", "links", "--out", "test"))
    text = run(CROSSTALK, "report", "test", "--openmetrics", "-").stdout
    checked = run(PROGRAMS / "promtool", "check", "metrics", input=text)
    assert "crosstalk_links{" in text and (checked.returncode, checked.stderr) == (0, "")
