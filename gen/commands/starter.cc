#include "gen/commands/starter.h"

namespace crosstalk::scenario {

std::string_view starter_scenario() {
  return R"(# How much do a data pipeline's shuffles and a training job's All-Reduce slow each other?
# See what this would do, without any agent:  crosstalk run THIS_FILE --dry-run

name = "etl-beside-training"
hosts = "gpu[01-08]"        # each runs `crosstalk agent`; --hosts and CROSSTALK_HOSTS override this
seed = 1                    # draws the order of phases, and each round's ports and flow labels
# The iterations that meet a burst, against those alone. A check can name any figure under
# "workloads" in summary.json.
checks = ["training.slowdown.in_burst <= 1.25"]

[plan]
rounds = 5                  # each runs every workload alone, and all together
phase = "10s"               # measured time of each of those

[[collective]]
name = "training"
op = "all_reduce"           # or all_gather, reduce_scatter, alltoall, broadcast, sendrecv
size = "32MiB"
transport = "rdma"          # or "tcp"
dscp = 26                   # your fabric's RoCE class: NCCL_IB_TC divided by 4
# compute = "200ms"         # makes each iteration a training step
# channels = 2
# queue_pairs = 1           # as NCCL_IB_QPS_PER_CONNECTION

[[shuffle]]
name = "etl"
engine = "dpdk"             # needs `crosstalk agent --dpdk-port`; "kernel" needs nothing
load = "35%"                # each host's mean rate, as a share of its link; or burst = "1GiB"
every = "500ms"             # a burst comes this often, and is divided among all the other hosts
skew = 2                    # one host gets twice the others' part, so its switch port must queue
dscp = "CS1"
# preset = "spark"          # or "ray", "dask": their connections, blocks and bytes in flight
# connections = 4           # to each peer
# threads = 1               # cores on each host: about 3 for each 100 Gb/s of its link
# congestion = "cubic"      # or "dctcp", where the switches mark ECN
# rate = "50G"              # the most that each host sends

# A light RDMA ping. Between hosts that carry no load, it shows pauses that spread.
# [[probe]]
# hosts = "gpu07,gpu08"
# dscp = 26

# A switch's counters, from any Prometheus endpoint, tell where pauses and loss began.
# [[switch]]
# url = "http://leaf01:9100/metrics"

# Only for what an agent cannot find out by itself. [host.all] is for every host.
# [host.gpu03]
# rdma_device = "mlx5_2"
)";
}

}  // namespace crosstalk::scenario
