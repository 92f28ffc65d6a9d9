#include "core/algorithms/job_step.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/algorithms/megatron.h"
#include "core/algorithms/nccl_tuning.h"
#include "core/algorithms/operations.h"
#include "core/util/error.h"

namespace crosstalk::collectives {
namespace {

bool has_same_communicator(const Exchange& one, const Exchange& other) {
  return one.groups == other.groups && one.traffic == other.traffic;
}

// A pipeline's receives must not wait behind its sends, so they have a stream of their own.
bool has_same_stream(const Exchange& one, const Exchange& other) {
  const auto only_receives = [](const Shape& shape) { return shape.hop && !shape.hop->sends; };
  return has_same_communicator(one, other) &&
         only_receives(one.shape) == only_receives(other.shape);
}

bool has_same_links(const Exchange& one, const Exchange& other) {
  const auto links_of = [](const Exchange& exchange) {
    const StagingLayout staging = exchange.staging();
    return std::tuple{exchange.algorithm, staging.slots, staging.slot_bytes,
                      exchange.shape.max_channels, exchange.shape.rotated_nics};
  };
  return has_same_communicator(one, other) && links_of(one) == links_of(other);
}

StepProgram listed_program(const Job& job, JobExchanges& exchanges) {
  StepProgram program;
  for (ListedOperation operation : job.operations) {
    operation.groups = scaled_groups(job, operation.groups);
    const auto exchange = operation.op ? exchanges.add(operation) : std::nullopt;
    for (std::uint32_t count = 0; count < operation.repeat; ++count) {
      program.compute(operation.compute);
      if (exchange) {
        const std::uint32_t call = program.start(*exchange);
        if (!operation.overlap) {
          program.wait_for(call);
        }
      }
    }
  }
  return program;
}

}  // namespace

RankGroups scaled_groups(const Job& job, RankGroups listed) {
  listed.size = listed.size > 0 ? listed.size : job.full.dp / listed.stride;
  if (!job.full.crosses_hosts(listed)) {
    return {1};
  }
  if (!job.is_scaled_down()) {
    return listed;
  }
  // A stride shrinks with the hosts' NICs. One that spans hosts may have to shrink further.
  const std::uint32_t gpus = job.layout.dp;
  const std::uint32_t per_host = job.layout.gpus_per_host;
  std::uint32_t stride = std::max(listed.stride * per_host / job.full.gpus_per_host, 1U);
  stride = gpus % stride == 0 && stride < gpus ? stride : std::gcd(stride, per_host);
  std::uint32_t size = std::min(listed.size, gpus / stride);
  while (gpus / stride % size != 0) {
    --size;
  }
  return job.layout.crosses_hosts({size, stride}) ? RankGroups{size, stride}
                                                  : RankGroups{gpus / stride, stride};
}

// Returns 1 unless every host of a group has the same number of its ranks.
std::uint32_t JobExchanges::ranks_per_host(RankGroups groups) const {
  const std::uint32_t per_host = layout_.gpus_per_host / groups.stride;
  return layout_.gpus_per_host % groups.stride == 0 && groups.size % per_host == 0 ? per_host : 1;
}

std::optional<std::uint32_t> JobExchanges::add(const ListedOperation& operation, Shape shape) {
  const RankGroups groups = operation.groups;
  if (!layout_.crosses_hosts(groups)) {
    return std::nullopt;
  }
  const BitRate link = spec_.link_rate.value_or(kDefaultTuningRate);
  const std::uint32_t nics = ranks_per_host(groups);
  shape.op = operation.op.value_or(Op::all_reduce);
  shape.datatype = spec_.datatype;
  shape.size = round_up(operation.size, size_unit(shape.op, shape.datatype, groups.size));
  shape.rotated_nics = is_pairwise(shape.op) ? 1 : nics;
  shape.max_channels = is_pairwise(shape.op) ? nccl_peer_channels(groups.size, nics, link)
                                             : nccl_channels(nics, link);
  shape.carries_flags = false;
  TuningInput input{shape.op, shape.size, groups.size, nics, shape.max_channels, link};
  if (operation.algorithm) {
    input.algorithm = *operation.algorithm;
  } else if (!spec_.chooses_algorithm && algorithm_of(spec_).runs(shape.op)) {
    input.algorithm = spec_.algorithm;
  }
  input.protocol = operation.protocol;
  if (!input.protocol && !spec_.chooses_protocol &&
      (!is_pairwise(shape.op) || spec_.protocol != Protocol::ll128)) {
    input.protocol = spec_.protocol;
  }
  const NcclChoice choice = nccl_choice(input);
  shape.protocol = choice.protocol;
  Exchange exchange = make_exchange(algorithm_named(choice.algorithm), shape, groups);
  exchange.traffic = operation.traffic;
  return add_exchange(exchange);
}

std::uint32_t JobExchanges::add_exchange(Exchange exchange) {
  const auto find = [&](auto matches) {
    return std::ranges::find_if(exchanges_,
                                [&](const Exchange& each) { return matches(each, exchange); });
  };
  const auto on_stream = find(has_same_stream);
  exchange.stream = on_stream != exchanges_.end() ? on_stream->stream : streams_++;
  if (streams_ > kMaxStreams) {
    fail(
        "a step can have {} different groups of ranks; give more operations the same `ranks`, "
        "`stride` and `traffic`",
        kMaxStreams - 1);
  }
  const auto on_links = find(has_same_links);
  exchange.first_channel = on_links != exchanges_.end()
                               ? on_links->first_channel
                               : std::exchange(channels_, channels_ + exchange.shape.max_channels);
  exchanges_.push_back(exchange);
  return static_cast<std::uint32_t>(exchanges_.size() - 1);
}

Iteration JobExchanges::finish(std::vector<StepProgram> stages) {
  const auto gpus = static_cast<std::uint32_t>(layout_.gpus());
  Exchange closing = make_exchange(
      algorithm_named("tree"),
      {.datatype = spec_.datatype, .rotated_nics = layout_.gpus_per_host, .protocol = Protocol::ll},
      {gpus});
  // In a pipeline, the later stages wait here for the first. Otherwise the ranks wait for the
  // slowest one's last operation.
  if (stages.size() > 1) {
    closing.traffic = TrafficKind::pipeline;
  } else if (!stages.front().calls().empty()) {
    closing.traffic = exchanges_[stages.front().calls().back().exchange].traffic;
  }
  const std::uint32_t closing_number = add_exchange(closing);
  for (StepProgram& program : stages) {
    std::map<std::uint8_t, std::uint32_t> last_calls;
    for (std::uint32_t number = 0; const Call& call : program.calls()) {
      last_calls[exchanges_[call.exchange].stream] = number++;
    }
    for (const auto& [stream, call] : last_calls) {
      program.wait_for(call);
    }
    program.wait_for(program.start(closing_number));
  }
  const auto ranks_per_stage = static_cast<std::uint32_t>(gpus / stages.size());
  return {std::move(exchanges_), std::move(stages), ranks_per_stage};
}

Iteration job_iteration(const CollectiveSpec& spec, const Job& job) {
  JobExchanges exchanges(spec, job.layout);
  const Nanos compute = spec.step.value_or(TrainingStep{}).compute;
  return exchanges.finish(job.model ? megatron_programs(job, *job.model, compute, exchanges)
                                    : std::vector{listed_program(job, exchanges)});
}

}  // namespace crosstalk::collectives
