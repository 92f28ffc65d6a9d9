#include <algorithm>
#include <bit>
#include <numeric>
#include <set>

#include "core/model/volumes.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/import/replay.h"

namespace crosstalk::records {
namespace {

using Operations = std::vector<ListedOperation>;

constexpr std::size_t kMaxLines = 40;
constexpr std::uint32_t kUsualGpusPerHost = 8;
constexpr std::uint32_t kMaxGpusPerHost = 16;

auto identity_of(const ListedOperation& operation) {
  return std::tuple{operation.op, operation.groups, operation.size};
}

ParallelLayout layout_for(const TrainingRecord& training, const RecordHints& hints, Record& notes) {
  ParallelLayout layout{
      .dp = std::max(hints.gpus.value_or(training.gpus.value_or(kAssumedGpus)), 2U)};
  if (!hints.gpus && !training.gpus) {
    notes.assumptions.push_back(
        fmt::format("The record does not give the number of GPUs, so it is taken to be {}. Give "
                    "--gpus to correct that.",
                    layout.dp));
  }
  if (hints.gpus_per_host) {
    layout.gpus_per_host = *hints.gpus_per_host;
    if (layout.dp % layout.gpus_per_host != 0 || layout.dp == layout.gpus_per_host) {
      fail(
          "the job has {}, which do not fill two or more hosts with {} each, so it has no network "
          "traffic to replay; lower --gpus-per-host",
          count_of(layout.dp, "GPU"), layout.gpus_per_host);
    }
    return layout;
  }
  layout.gpus_per_host = training.gpus_per_host.value_or(kUsualGpusPerHost);
  if (layout.dp <= layout.gpus_per_host || layout.dp % layout.gpus_per_host != 0 ||
      layout.gpus_per_host > kMaxGpusPerHost) {
    if (training.gpus_per_host >= layout.dp) {
      notes.warnings.emplace_back(
          "The job ran within one host, so none of its traffic crossed a network.");
    }
    notes.assumptions.emplace_back(
        "Each GPU is placed on a host of its own. Give --gpus-per-host to change that.");
    layout.gpus_per_host = 1;
  } else if (!training.gpus_per_host) {
    notes.assumptions.push_back(
        fmt::format("The record does not place its GPUs on hosts, so each is taken to have {}. "
                    "Give --gpus-per-host to correct that.",
                    layout.gpus_per_host));
  }
  return layout;
}

// A group whose members are unknown is taken to be spread as widely as it can be.
RankGroups fitted_groups(RankGroups groups, std::uint32_t gpus) {
  if (groups.size < 2 || gpus % groups.size != 0) {
    return {gpus};
  }
  const std::uint32_t widest = gpus / groups.size;
  if (groups.stride == 0 || widest % groups.stride != 0) {
    groups.stride = widest;
  }
  // Ranks that are this far apart are on different hosts anyway.
  constexpr std::uint32_t kMaxStride = 2048;
  return {groups.size,
          std::gcd(groups.stride, groups.stride > kMaxStride ? kMaxStride : groups.stride)};
}

// PyTorch's all-to-all is logged as a send to every rank, and then becomes one operation again.
std::vector<RecordedCall> with_all_to_alls(std::span<const RecordedCall> calls) {
  std::vector<RecordedCall> joined;
  while (!calls.empty()) {
    RecordedCall all = calls.front();
    const std::uint32_t ranks = all.operation.groups.size;
    std::set<std::uint32_t> peers;
    Bytes bytes = 0;
    for (const RecordedCall& call : calls) {
      if (call.operation.op != Op::sendrecv || call.operation.groups != all.operation.groups ||
          !call.peer || !peers.insert(*call.peer).second) {
        break;
      }
      bytes += call.operation.size;
    }
    const bool reaches_all =
        ranks > 2 && peers.size() + 1 >= ranks && (ranks > 3 || peers.size() == ranks);
    if (reaches_all) {
      all.operation.op = Op::alltoall;
      all.operation.size = std::min(bytes / peers.size() * ranks, kMaxCollectiveSize);
    }
    joined.push_back(all);
    calls = calls.subspan(reaches_all ? peers.size() : 1);
  }
  return joined;
}

// An operation within a host, or an empty one, becomes part of the compute before the next.
Operations network_operations(const TrainingRecord& training, const ParallelLayout& layout,
                              Nanos& compute_left) {
  Operations operations;
  for (const RecordedCall& call : with_all_to_alls(training.calls)) {
    ListedOperation operation = call.operation;
    operation.groups = fitted_groups(operation.groups, layout.dp);
    compute_left += operation.compute;
    if (!layout.crosses_hosts(operation.groups) || operation.size == 0) {
      compute_left += call.duration;
      continue;
    }
    operation.compute = std::exchange(compute_left, 0ns);
    if (is_pairwise(operation.op.value_or(Op::all_reduce))) {
      operation.traffic =
          operation.op == Op::alltoall ? TrafficKind::expert : TrafficKind::pipeline;
    }
    operations.push_back(std::move(operation));
  }
  return operations;
}

// Finds the sequence that repeats for the longest time before the last tenth of the operations,
// which may hold the job's end. It must cover at least half of them. The table is Knuth, Morris and
// Pratt's, over the operations in reverse.
std::optional<Operations> repeating_step(std::span<const ListedOperation> operations) {
  const std::size_t end = operations.size() - operations.size() / 10;
  const auto same = [&](std::size_t one, std::size_t other) {
    return identity_of(operations[end - 1 - one]) == identity_of(operations[end - 1 - other]);
  };
  std::vector<std::size_t> borders(end);
  std::optional<std::size_t> period;
  for (std::size_t index = 1; index < end; ++index) {
    std::size_t border = borders[index - 1];
    while (border > 0 && !same(index, border)) {
      border = borders[border - 1];
    }
    borders[index] = border + (same(index, border) ? 1 : 0);
    if (2 * borders[index] > index && 2 * (index + 1) >= operations.size()) {
      period = index + 1 - borders[index];
    }
  }
  if (!period) {
    return std::nullopt;
  }
  const auto step = operations.subspan(end - *period, *period);
  return Operations(step.begin(), step.end());
}

// Combines the operations that have the same key into one entry, with their mean size and compute.
// Only neighbours are combined unless `anywhere` is set.
Operations combined(const Operations& operations, const auto& key_of, bool anywhere) {
  Operations entries;
  for (const ListedOperation& operation : operations) {
    const auto first = anywhere || entries.empty() ? entries.begin() : std::prev(entries.end());
    const auto entry = std::find_if(first, entries.end(), [&](const ListedOperation& each) {
      ListedOperation mean = each;
      mean.size /= mean.repeat;
      return key_of(mean) == key_of(operation) && each.overlap == operation.overlap;
    });
    if (entry == entries.end()) {
      entries.push_back(operation);
    } else {
      entry->size += operation.size;
      entry->compute += operation.compute;
      ++entry->repeat;
    }
  }
  for (ListedOperation& entry : entries) {
    entry.size /= entry.repeat;
    entry.compute = std::min<Nanos>(entry.compute / entry.repeat, 1h);
  }
  return entries;
}

Operations shortened(const Operations& operations, Record& notes) {
  Operations entries = combined(operations, identity_of, false);
  if (entries.size() <= kMaxLines) {
    return entries;
  }
  entries = combined(
      operations,
      [](const ListedOperation& operation) {
        return std::tuple{operation.op, operation.groups, std::bit_width(operation.size)};
      },
      true);
  if (entries.size() > kMaxLines) {
    entries = combined(
        operations,
        [](const ListedOperation& operation) { return std::pair{operation.op, operation.groups}; },
        true);
  }
  notes.assumptions.push_back(
      fmt::format("The step's {} operations are combined into {} entries of similar size, which "
                  "keeps their bytes but not their order.",
                  operations.size(), entries.size()));
  return entries;
}

}  // namespace

Job replay_job(const TrainingRecord& training, const RecordHints& hints, Record& notes) {
  if (training.calls.empty()) {
    fail(
        "the record has no collective and no send, so there is no network traffic to replay; "
        "record "
        "a job with several GPUs, over at least one whole step");
  }
  Job job{.full = layout_for(training, hints, notes), .may_scale_down = true};
  Nanos final_compute{};
  Operations operations = network_operations(training, job.full, final_compute);
  if (operations.empty()) {
    fail(
        "every operation of the record is empty or stays within a host of {}, so there is no "
        "network "
        "traffic to replay; check --gpus-per-host",
        count_of(job.full.gpus_per_host, "GPU"));
  }
  const auto step = training.final_compute ? std::nullopt : repeating_step(operations);
  if (step) {
    notes.assumptions.push_back(
        fmt::format("The record marks no steps. A step is taken to be the {} that it repeats.",
                    count_of(step->size(), "operation")));
  }
  job.operations = shortened(step.value_or(operations), notes);
  if (!step && !training.final_compute) {
    std::uint32_t common = 0;
    for (const ListedOperation& entry : job.operations) {
      common = std::gcd(common, entry.repeat);
    }
    for (ListedOperation& entry : job.operations) {
      entry.repeat /= std::max(common, 1U);
    }
    notes.assumptions.emplace_back(
        "The record has no repeating step, so a step runs all of its operations, in proportion.");
  }
  if (training.final_compute && final_compute + *training.final_compute > 0ns) {
    job.operations.push_back(
        {.compute = std::min<Nanos>(final_compute + *training.final_compute, 1h)});
  }
  if (std::ranges::all_of(job.operations,
                          [](const ListedOperation& entry) { return entry.compute == 0ns; })) {
    notes.assumptions.emplace_back(
        "The record has no times, so the operations run back to back, which overstates any "
        "slowdown. Give an entry `compute` to correct that.");
  }
  if (std::ranges::any_of(training.calls, [&](const RecordedCall& call) {
        return call.operation.groups.stride == 0 && call.operation.groups.size != job.full.dp;
      })) {
    notes.assumptions.emplace_back(
        "The record does not list every group's ranks. A group of unknown size has all ranks, and "
        "a smaller one is spread evenly.");
  }
  if (training.totals.others > 0) {
    notes.assumptions.push_back(
        fmt::format("Reduce, gather and scatter are not replayed, and the record has {} of them.",
                    training.totals.others));
  }
  return job;
}

}  // namespace crosstalk::records
