"""crosstalk doctor, on hosts in namespaces."""

from harness import CROSSTALK, Lab, causes_in, run


def test_a_healthy_fabric_passes_on_a_few_packets(light):
    done = light.run(CROSSTALK, "doctor")
    assert done.returncode == 0 and done.stdout.endswith("No problem was found.\n")
    assert light.bytes_through_switch() < 100_000


def test_each_fault_in_the_fabric_is_named(lossless):
    lossless.set_fabric("pfc", faults=["slow-link:h1:50%", "remark:h2", "mtu:h3:1500"])
    assert causes_in(lossless.doctor(status=1)) == {
        "slow_link": ["h1"], "marks_rewritten": ["h2"], "mtu_mismatch": ["h3"],
    }
    lossless.set_fabric("pfc", faults=["pause-storm:h2"])
    assert causes_in(lossless.doctor(status=1)) == {"slow_receiver": ["h2"]}


def test_the_odd_host_out_is_marked(light):
    light.check(*light.on("h2", "ip", "link", "set", "eth0", "mtu", "1400"))
    done = light.run(CROSSTALK, "doctor")
    assert done.returncode == 1 and "mtu_mismatch on h2: MTU is 1400 on h2" in done.stdout
    assert [line.split()[0] for line in done.stdout.splitlines() if " *" in line] == ["h2"]


def test_a_dead_agent_is_set_aside_and_a_dead_port_is_found(light):
    light.drop("h3")
    checkup = light.doctor("--hosts", f"{light.hosts},h4=198.19.0.1:1", status=1)
    assert sorted(causes_in(checkup)["unreachable"]) == ["h3", "h4"]
    assert [port["name"] for port in checkup["ports"]] == ["h1", "h2", "h3"]


def test_with_no_agent_at_all_it_is_refused(light):
    run(CROSSTALK, "keygen", "other")
    done = light.run(CROSSTALK, "doctor", "--json", "--key-file", "other")
    assert (done.returncode, done.stdout) == (2, "") and "another key" in done.stderr


def test_a_dpdk_port_that_a_run_would_refuse_is_found_with_its_remedy(light):
    light.check(*light.on("h2", "ip", "link", "set", "dpdk0", "down"))
    (finding,) = light.doctor("--hosts", "h2=198.19.0.2", status=1)["findings"]
    assert (finding["code"], finding["where"]) == ("host_not_ready", ["h2"])
    assert "ip link set dpdk0 up" in finding["advice"]


def test_arp_flux_is_named_on_the_host_that_has_it(tmp_path):
    with Lab(tmp_path, "--light", "--rails", "2", "--link", "100M") as lab:
        assert [port["address"] for port in lab.doctor(status=0)["ports"][:2]] == [
            "198.18.0.1", "198.18.11.1",
        ]
        lab.check(*lab.on("h2", "sh", "-c", "echo 0 | tee /proc/sys/net/ipv4/conf/*/arp_ignore"))
        for host in ("h1", "h3"):
            lab.check(*lab.on(host, "ip", "neigh", "flush", "all"))
        (finding,) = lab.doctor(status=1)["findings"]
        assert finding["where"] == ["h2/eth0", "h2/eth1"] and "ARP flux" in finding["evidence"]


def test_a_duplicate_or_missing_address_is_named_and_no_other_host_is_blamed(light):
    light.check(*light.on("h2", *"ip address del 198.18.0.2/16 dev eth0".split()))
    (finding,) = light.doctor(status=1)["findings"]
    assert finding["where"] == ["h2"] and "no IPv4 address" in finding["evidence"]
    light.check(*light.on("h2", *"ip address add 198.18.0.3/16 dev eth0".split()))
    (finding,) = light.doctor(status=1)["findings"]
    assert finding["where"] == ["h2", "h3"] and "198.18.0.3" in finding["evidence"]
