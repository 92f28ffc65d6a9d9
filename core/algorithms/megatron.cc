#include "core/algorithms/megatron.h"

#include <algorithm>

namespace crosstalk::collectives {
namespace {

using ExchangeNumbers = std::vector<std::uint32_t>;

constexpr Bytes kValueBytes = 2;
constexpr Bytes kGradientBytes = 4;

// The buckets of the parameters that one data group shares, in the order in which they are sent.
struct Buckets {
  ExchangeNumbers gradients;
  ExchangeNumbers parameters;  // Empty without a distributed optimizer.
};

// The exchanges that a step is made of. Those within hosts are missing.
class ModelExchanges {
 public:
  ModelExchanges(const Job& job, const Model& model, JobExchanges& exchanges)
      : full_(job.full),
        layout_(job.layout),
        model_(model),
        exchanges_(exchanges),
        tokens_(Bytes{model.micro_batch_size} * model.sequence),
        activations_(kValueBytes * tokens_ * model.hidden) {
    add_tensor_exchanges();
    add_expert_exchanges();
    for (const bool forward : {false, true}) {
      for (const bool sends : {false, true}) {
        append(hops_[{forward, sends}],
               {.op = Op::sendrecv,
                .size = activations_ / (model.sequence_parallel ? full_.tp : 1),
                .groups = {layout_.pp, layout_.tp * layout_.dp},
                .traffic = TrafficKind::pipeline},
               {.hop = PipelineHop{forward, sends}});
      }
    }
    const std::uint64_t shards = std::uint64_t{full_.tp} * full_.pp;
    add_buckets((model.parameters - model.expert_parameters) / shards, full_.dp,
                {layout_.dp, layout_.tp});
    add_buckets(model.expert_parameters / (shards * full_.ep), full_.dp / full_.ep,
                {layout_.dp / layout_.ep, layout_.tp * layout_.ep});
  }

  const ExchangeNumbers& in_layer(bool forward) const { return forward ? forward_ : backward_; }
  const ExchangeNumbers& hop(PipelineHop hop) const { return hops_.at({hop.forward, hop.sends}); }
  const std::vector<Buckets>& buckets() const { return buckets_; }

 private:
  void append(ExchangeNumbers& numbers, const ListedOperation& operation, const Shape& shape = {}) {
    if (const auto exchange =
            operation.repeat > 0 ? exchanges_.add(operation, shape) : std::nullopt) {
      numbers.insert(numbers.end(), operation.repeat, *exchange);
    }
  }

  void add_tensor_exchanges() {
    const auto add = [&](ExchangeNumbers& pass, Op op, std::uint32_t count) {
      append(pass, {.op = op,
                    .size = activations_,
                    .repeat = count,
                    .groups = {layout_.tp},
                    .traffic = TrafficKind::tensor});
    };
    if (model_.sequence_parallel) {
      add(forward_, Op::all_gather, 2);
      add(forward_, Op::reduce_scatter, 2);
      add(backward_, Op::all_gather, 4);
      add(backward_, Op::reduce_scatter, 2);
    } else {
      add(forward_, Op::all_reduce, 2);
      add(backward_, Op::all_reduce, 2);
    }
  }

  // Each pass dispatches the tokens to their experts, and combines the results.
  void add_expert_exchanges() {
    RankGroups groups{layout_.ep, layout_.tp};
    if (const std::uint32_t per_host = layout_.gpus_per_host;
        model_.hosts_per_token && groups.stride < per_host && groups.span() % per_host == 0) {
      groups = {groups.span() / per_host, per_host};
    }
    const Bytes copies = tokens_ * model_.hosts_per_token.value_or(model_.top_k) / full_.tp;
    const Bytes hidden = model_.hidden;
    // In fp8, every 128 values also have a scale of four bytes.
    const Bytes dispatched = model_.fp8_dispatch ? hidden + hidden / 32 : kValueBytes * hidden;
    ExchangeNumbers both;
    for (const bool combines : {false, true}) {
      append(both,
             {.op = Op::alltoall,
              .size = copies * (combines ? kValueBytes * hidden : dispatched),
              .groups = groups,
              .traffic = TrafficKind::expert},
             {.skew = model_.expert_skew, .hot_rank_sends = combines});
    }
    forward_.insert(forward_.end(), both.begin(), both.end());
    backward_.insert(backward_.end(), both.begin(), both.end());
  }

  // The buckets are as nearly equal as their division among the ranks allows.
  void add_buckets(std::uint64_t parameters, std::uint64_t replicas, RankGroups groups) {
    if (parameters == 0) {
      return;
    }
    const std::uint64_t count =
        divide_up(parameters, std::max<std::uint64_t>(40'000'000, 1'000'000 * replicas));
    const std::uint64_t unit = kChunkAlignment / kValueBytes * groups.size;
    const std::uint64_t units = divide_up(parameters, unit);
    Buckets& buckets = buckets_.emplace_back();
    for (const bool larger : {true, false}) {
      const Bytes size = (units / count + (larger ? 1 : 0)) * unit;
      const auto repeat =
          static_cast<std::uint32_t>(larger ? units % count : count - units % count);
      const Op reduction = model_.distributed_optimizer ? Op::reduce_scatter : Op::all_reduce;
      append(buckets.gradients,
             {.op = reduction, .size = kGradientBytes * size, .repeat = repeat, .groups = groups});
      if (model_.distributed_optimizer) {
        append(
            buckets.parameters,
            {.op = Op::all_gather, .size = kValueBytes * size, .repeat = repeat, .groups = groups});
      }
    }
  }

  ParallelLayout full_;
  ParallelLayout layout_;
  const Model& model_;
  JobExchanges& exchanges_;
  Bytes tokens_;       // In one micro-batch.
  Bytes activations_;  // The bytes that pass from one layer to the next for those tokens.
  ExchangeNumbers forward_;
  ExchangeNumbers backward_;
  std::map<std::pair<bool, bool>, ExchangeNumbers> hops_;
  std::vector<Buckets> buckets_;
};

// Writes the program of one stage.
class StageBuilder {
 public:
  StageBuilder(const Job& job, const Model& model, Nanos compute, const ModelExchanges& exchanges,
               std::uint32_t stage)
      : model_(model),
        exchanges_(exchanges),
        compute_(compute),
        stage_(stage),
        later_stages_(job.layout.pp - 1 - stage),
        layers_(model.layers / job.full.pp + (stage < model.layers % job.full.pp ? 1 : 0)) {}

  StepProgram build() {
    if (model_.overlap) {
      start_gathering();
    }
    run_micro_batches();
    if (!model_.overlap) {
      for (const auto part : {&Buckets::gradients, &Buckets::parameters}) {
        for (const Buckets& buckets : exchanges_.buckets()) {
          run_each(buckets.*part);
        }
      }
    }
    return std::move(program_);
  }

 private:
  static constexpr PipelineHop kReceiveActivations{true, false};
  static constexpr PipelineHop kSendActivations{true, true};
  static constexpr PipelineHop kReceiveGradients{false, false};
  static constexpr PipelineHop kSendGradients{false, true};

  void run_micro_batches() {
    const std::uint32_t ahead = std::min(later_stages_, model_.micro_batches);
    for (std::uint32_t batch = 0; batch < ahead; ++batch) {
      transfer({kReceiveActivations});
      run_pass(true, batch);
      transfer({kSendActivations});
    }
    const std::uint32_t paired = model_.micro_batches - ahead;
    if (paired > 0) {
      transfer({kReceiveActivations});
    }
    for (std::uint32_t batch = 0; batch < paired; ++batch) {
      run_pass(true, ahead + batch);
      transfer({kSendActivations, kReceiveGradients});
      run_pass(false, batch);
      if (batch + 1 < paired) {
        transfer({kSendGradients, kReceiveActivations});
      } else {
        transfer({kSendGradients});
      }
    }
    for (std::uint32_t batch = paired; batch < model_.micro_batches; ++batch) {
      transfer({kReceiveGradients});
      run_pass(false, batch);
      transfer({kSendGradients});
    }
  }

  // Starts the hops together, and waits for all of them.
  void transfer(std::initializer_list<PipelineHop> hops) {
    std::vector<std::uint32_t> calls;
    for (const PipelineHop hop : hops) {
      if ((hop.forward == hop.sends ? later_stages_ : stage_) > 0) {
        calls.push_back(program_.start(exchanges_.hop(hop).at(0)));
      }
    }
    for (const std::uint32_t call : calls) {
      program_.wait_for(call);
    }
  }

  void run_each(const ExchangeNumbers& numbers) {
    for (const std::uint32_t exchange : numbers) {
      program_.wait_for(program_.start(exchange));
    }
  }

  // With overlap, the first forward pass waits for each layer's parameters, and the last backward
  // pass sends each bucket of gradients as soon as it is complete.
  void run_pass(bool forward, std::uint32_t batch) {
    const Nanos all_passes = forward ? forward_time(compute_) : compute_ - forward_time(compute_);
    const Nanos pass = part_of(all_passes, model_.micro_batches, batch);
    for (std::uint32_t layer = 0; layer < layers_; ++layer) {
      if (forward && batch == 0) {
        for (const std::vector<std::uint32_t>& calls : gathers_) {
          program_.wait_for(calls[divide_up<std::size_t>((layer + 1) * calls.size(), layers_) - 1]);
        }
      }
      program_.compute(part_of(pass, layers_, layer));
      run_each(exchanges_.in_layer(forward));
      if (!forward && batch + 1 == model_.micro_batches && model_.overlap) {
        start_reducing(layer);
      }
    }
  }

  void start_gathering() {
    for (const Buckets& buckets : exchanges_.buckets()) {
      if (!buckets.parameters.empty()) {
        std::ranges::transform(buckets.parameters, std::back_inserter(gathers_.emplace_back()),
                               [&](std::uint32_t exchange) { return program_.start(exchange); });
      }
    }
  }

  void start_reducing(std::size_t layers_before) {
    for (const Buckets& buckets : exchanges_.buckets()) {
      const std::size_t count = buckets.gradients.size();
      for (std::size_t bucket = layers_before * count / layers_;
           bucket < (layers_before + 1) * count / layers_; ++bucket) {
        program_.start(buckets.gradients[bucket]);
      }
    }
  }

  const Model& model_;
  const ModelExchanges& exchanges_;
  Nanos compute_;
  std::uint32_t stage_;
  std::uint32_t later_stages_;
  std::uint32_t layers_;
  StepProgram program_;
  std::vector<std::vector<std::uint32_t>> gathers_;  // The calls of each data group.
};

}  // namespace

std::vector<StepProgram> megatron_programs(const Job& job, const Model& model, Nanos compute,
                                           JobExchanges& exchanges) {
  const ModelExchanges model_exchanges(job, model, exchanges);
  std::vector<StepProgram> programs;
  programs.reserve(job.layout.pp);
  for (std::uint32_t stage = 0; stage < job.layout.pp; ++stage) {
    programs.push_back(StageBuilder(job, model, compute, model_exchanges, stage).build());
  }
  return programs;
}

}  // namespace crosstalk::collectives
