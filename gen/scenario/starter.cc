#include "gen/scenario/starter.h"

namespace crosstalk::scenario {

std::string_view starter_scenario() {
  return R"(# How much do a data pipeline's shuffles and a training job's All-Reduce slow each other?
# See what this would do, without any agent:  crosstalk run THIS_FILE --dry-run

name = "etl-beside-training"
hosts = "gpu[01-08]"        # each runs `crosstalk agent`; --hosts and CROSSTALK_HOSTS override this
seed = 1                    # draws the order of phases, and each round's ports and flow labels
checks = ["training.slowdown.p99 <= 1.15"]   # any figure under "workloads" in summary.json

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
burst = "1GiB"              # each host sends this, divided among all the others
every = "500ms"             # left out: back to back, two bursts in flight
dscp = "CS1"
# preset = "spark"          # or "ray", "dask": their connections, blocks and bytes in flight
# connections = 4           # to each peer
# threads = 1               # cores on each host; the run says when it needs more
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
