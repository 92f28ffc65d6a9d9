#include "gen/commands/starter.h"

namespace crosstalk::scenario {

std::string_view starter_scenario() {
  return R"(# This scenario measures how much ETL shuffles and a training job's All-Reduce slow each other.
# To see the plan without contacting any host:  crosstalk run THIS_FILE --dry-run

name = "etl-beside-training"
hosts = "gpu[01-08]"        # each runs `crosstalk agent`; --hosts and CROSSTALK_HOSTS override this
seed = 1                    # fixes the random order of phases, source ports and flow labels
# The run passes if the iterations that overlap a burst take at most 1.25 times as long as they do
# alone. A check can use any metric under "workloads" in summary.json.
checks = ["training.slowdown.in_burst <= 1.25"]

[plan]
rounds = 5                  # a round has a phase for each workload alone, and one for all together
phase = "10s"               # the measured time of each phase

[[collective]]
name = "training"
op = "all_reduce"           # or all_gather, reduce_scatter, alltoall, broadcast, sendrecv
size = "256MiB"             # large enough to fill eight NICs on each host
nic = "all"                 # a rank on every NIC; or name some, such as "mlx5_[0-3]"
transport = "rdma"          # or "tcp"
dscp = 26                   # your fabric's RoCE class: NCCL_IB_TC divided by 4
# compute = "200ms"         # simulated GPU time, which makes each iteration a training step
# channels = 16             # parallel rings; the default is 2 for each NIC of a host
# queue_pairs = 1           # the same as NCCL_IB_QPS_PER_CONNECTION

[[shuffle]]
name = "etl"
engine = "dpdk"             # needs `crosstalk agent --dpdk-port`; "kernel" needs no setup
load = "35%"                # each host's mean rate, as a share of its link; or set burst = "1GiB"
every = "500ms"             # how often each host sends a burst, divided among all the other hosts
skew = 2                    # one host receives twice the others' share, so its switch port queues
dscp = "CS1"
# nic = "all"               # a copy on every rail; by default it uses one, which slows the whole ring
# preset = "spark"          # imitates the connections and block sizes of "spark", "ray" or "dask"
# connections = 4           # TCP connections to each peer
# threads = "auto"          # cores for each NIC; with DPDK, about 3 for each 200 Gb/s
# congestion = "cubic"      # or "dctcp", if the switches mark ECN
# rate = "50G"              # the maximum rate at which each host sends

# A probe is a light RDMA ping. Between hosts that carry no load, it shows PFC pauses spreading.
# [[probe]]
# hosts = "gpu07,gpu08"
# dscp = 26

# A switch's counters, read from a Prometheus endpoint, show where pauses and loss began.
# [[switch]]
# url = "http://leaf01:9100/metrics"

# Host settings are needed only for what an agent cannot detect. [host.all] applies to every host.
# [host.gpu03]
# link_rate = "400G"
)";
}

}  // namespace crosstalk::scenario
