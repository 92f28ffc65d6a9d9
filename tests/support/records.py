"""Writes small job records in each format that `crosstalk import` reads."""

import json


def json_lines(events):
    return "".join(json.dumps(event, separators=(",", ":")) + "\n" for event in events)


def spark_task(stage, host, launched, finished, remote=0, local=0, written=0):
    return {
        "Event": "SparkListenerTaskEnd", "Stage ID": stage, "Stage Attempt ID": 0,
        "Task Info": {"Host": host, "Executor ID": host,
                      "Launch Time": 1_700_000_000_000 + launched,
                      "Finish Time": 1_700_000_000_000 + finished},
        "Task Metrics": {
            "Shuffle Read Metrics": {"Remote Bytes Read": remote, "Local Bytes Read": local,
                                     "Remote Blocks Fetched": 2 if remote else 0},
            "Shuffle Write Metrics": {"Shuffle Bytes Written": written},
        },
    }


def spark_log(reads, name="nightly"):
    """A stage that writes evenly, and a stage of 2 s in which each host reads its `reads`."""
    events = [{"Event": "SparkListenerApplicationStart", "App Name": name, "App ID": "app-1"}]
    events += [spark_task(0, host, 0, 1000, written=sum(reads.values())) for host in reads]
    events += [spark_task(1, host, start, start + 1000, remote=size // 2, local=5)
               for start in (1000, 2000) for host, size in reads.items()]
    return json_lines(events)


def nccl_call(rank, op, count, ranks=4, root=0, comm="0xa0"):
    return (f"node{rank // 2}:{100 + rank}:200 [{rank % 2}] NCCL INFO {op}: opCount 0 sendbuff 0x1 "
            f"recvbuff 0x2 count {count} datatype 9 op 0 root {root} comm {comm} [nranks={ranks}] "
            "stream 0x3\n")


def nccl_log(rank, steps=3):
    """One of four ranks on two hosts. A step is an All-Reduce of 2 MiB and a gather of 8 KiB."""
    origin = f"node{rank // 2}:{100 + rank}:200 [{rank % 2}] NCCL INFO "
    choice = origin + "AllReduce: 2097152 Bytes -> Algo TREE proto LL128 channel{Lo..Hi}={0..3}\n"
    step = (nccl_call(rank, "AllReduce", 1 << 20) + (choice if rank == 0 else "")
            + nccl_call(rank, "AllGather", 1024))
    return (f"{origin}comm 0xa0 rank {rank} nRanks 4 nNodes 2 localRanks 2 localRank {rank % 2}\n"
            f"{origin}ncclCommInitRank comm 0xa0 rank {rank} nranks 4 cudaDev 0 busId 1 "
            "commId 0xbeef - Init COMPLETE\n" + steps * step)


def kineto_events(step):
    """A step of 100 ms: 60 ms of compute, an All-Reduce of 4 MiB for 30 ms, and 10 ms more."""
    start = 100_000 * step
    arguments = {"Collective name": "allreduce", "In msg nelems": 1 << 20, "dtype": "Float",
                 "Out msg nelems": 1 << 20, "Group size": 2, "Process Group Ranks": "[0, 8]"}
    return [
        {"cat": "user_annotation", "name": f"ProfilerStep#{step}", "ts": start, "dur": 100_000},
        {"cat": "kernel", "name": "gemm", "ts": start, "dur": 60_000},
        {"cat": "cpu_op", "name": "record_param_comms", "ts": start, "dur": 5, "args": arguments},
        {"cat": "kernel", "name": "ncclDevKernel_SendRecv", "ts": start + 60_000, "dur": 30_000,
         "args": arguments},
    ]


def kineto_trace(steps=3):
    return json.dumps({"distributedInfo": {"rank": 0, "world_size": 16},
                       "traceEvents": [each for step in range(steps)
                                       for each in kineto_events(step)]})


def inspector_file(calls=4):
    return json_lines({
        "header": {"id": "0x1", "rank": 0, "n_ranks": 4, "nnodes": 4},
        "metadata": {"hostname": "node0", "pid": 7},
        "coll_perf": {"coll": "AllGather", "coll_sn": number, "coll_msg_size_bytes": 4096},
    } for number in range(calls))


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def protobuf(*fields):
    """Encodes pairs of a field's number and its value, with the message's length in front."""
    body = b"".join(
        varint(number << 3) + varint(value) if isinstance(value, int)
        else varint(number << 3 | 2) + value for number, value in fields)
    return varint(len(body)) + body


def chakra_trace(calls=2):
    """Each call is 5 ms of compute, and an all-to-all of 64 KiB, which the host also records."""
    def text(value):
        return varint(len(value)) + value.encode()

    def attribute(name, field, value):
        return 10, protobuf((1, text(name)), (field, value))

    exchange = [(2, text("nccl")), (3, 7), attribute("comm_type", 9, 6),
                attribute("comm_size", 9, 65536)]
    return protobuf((1, text("0.0.4"))) + calls * (
        protobuf((2, text("gemm")), (3, 4), (7, 5000))
        + protobuf(*exchange, attribute("is_cpu_op", 27, 1)) + protobuf(*exchange))
