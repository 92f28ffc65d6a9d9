import pytest
from harness import Lab

pytest_plugins = ["stalls"]


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path):
    monkeypatch.delenv("CROSSTALK_HOSTS", raising=False)
    monkeypatch.delenv("CROSSTALK_KEY_FILE", raising=False)
    monkeypatch.delenv("CROSSTALK_SWITCHES", raising=False)
    monkeypatch.setenv("NCCL_CONF_FILE", "/dev/null")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def light(tmp_path):
    """Three fresh hosts in namespaces, on 100 Mb/s ports."""
    with Lab(tmp_path, "--light", "--link", "100M", "--mtu", "1500") as lab:
        yield lab


@pytest.fixture
def jumbo(tmp_path):
    """The same with a third of the packets, for a verdict that a busy CPU would leave open."""
    with Lab(tmp_path, "--light", "--link", "100M") as lab:
        yield lab


@pytest.fixture
def lossless(tmp_path):
    """The same, on the lab's own switch, with all traffic in one lossless class."""
    with Lab(tmp_path, "--light", "--link", "100M", "--qos", "pfc") as lab:
        yield lab


@pytest.fixture(scope="session")
def guests(tmp_path_factory):
    """Three hosts with kernels of their own, on 20 Mb/s ports, which all tests share."""
    with Lab(tmp_path_factory.mktemp("guests"), "--accel", "tcg") as lab:
        yield lab


@pytest.fixture
def browser():
    from browser import Browser  # Only the tests of pages need Selenium.
    with Browser() as opened:
        yield opened
