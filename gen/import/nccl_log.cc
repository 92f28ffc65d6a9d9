// Reads NCCL's and RCCL's debug logs. A communicator is known by its address within one process,
// and its members are joined by the identifier that its creation logs.

#include <algorithm>
#include <deque>
#include <set>

#include "core/algorithms/nccl_tuning.h"
#include "core/algorithms/operations.h"
#include "core/util/error.h"
#include "gen/import/formats.h"
#include "gen/import/nccl_lines.h"

namespace crosstalk::records {
namespace {

// The calls of this many GPUs are kept, since the first may be one whose records are mostly torn.
constexpr std::size_t kCandidateGpus = 4;

class NcclLogReader final : public RecordReader {
 public:
  void read(InputFile& file, Record& record) override {
    record.damaged += file.for_each_line([&](std::string_view line) {
      torn_ += parse_nccl_line(line, [this](const NcclRecord& each) {
        Process& process = process_of(each);
        std::visit([&](const auto& content) { add(each, process, content); }, each.content);
      });
    });
  }

  void finish(const RecordHints& /*hints*/, Record& record) override {
    record.damaged += torn_;
    if (sequences_.empty()) {
      fail(
          "the NCCL log has no whole record of a collective; run the job with NCCL_DEBUG=INFO "
          "NCCL_DEBUG_SUBSYS=INIT,COLL,TUNING NCCL_DEBUG_FILE=nccl.%h.%p.log");
    }
    if (torn_ > 0) {
      record.warnings.emplace_back(
          "Processes that share one log overwrite each other. Give each its own, with "
          "NCCL_DEBUG_FILE=nccl.%h.%p.log.");
    }
    TrainingRecord& training = record.training.emplace(TrainingRecord{.totals = totals()});
    const Member& world = *std::ranges::max_element(
        members_, {}, [](const Member& each) { return std::pair{each.ranks, each.local_ranks}; });
    training.gpus = world.ranks;
    training.gpus_per_host = world.local_ranks;
    training.hosts.assign(hosts_.begin(), hosts_.end());
    training.calls =
        calls_of(*std::ranges::max_element(sequences_, {},
                                           [](const Sequence& each) { return each.calls.size(); }),
                 world);
  }

 private:
  // One rank's view of a communicator.
  struct Member {
    std::string id;  // Empty if its creation was not logged.
    std::uint32_t ranks = 0;
    std::optional<std::uint32_t> local_ranks;
    std::optional<std::uint64_t> device;
    bool is_complete = false;
    OperationTotals totals;
  };
  struct Process {
    std::string host;
    std::map<std::string, Member*, std::less<>> members;  // By address.
  };
  struct Call {
    const Member* member;
    NcclCall call;  // Its address is no longer valid.
    std::optional<Nanos> time_of_day;
  };
  struct Sequence {
    const Process* process;
    std::uint64_t device;
    std::vector<Call> calls;
  };

  // The same process may appear with other text glued to its host's name.
  Process& process_of(const NcclRecord& record) {
    for (auto [entry, end] = processes_.equal_range(record.process); entry != end; ++entry) {
      if (Process& known = entry->second;
          record.host.ends_with(known.host) || known.host.ends_with(record.host)) {
        return known;
      }
    }
    require_few_entries(processes_.size(), "processes");
    return processes_.emplace(record.process, Process{std::string(record.host)})->second;
  }

  // An address may be used again once its communicator has been destroyed.
  Member& member_at(Process& process, std::string_view address, bool is_being_created) {
    auto known = process.members.find(address);
    if (known == process.members.end() || (is_being_created && known->second->is_complete)) {
      require_few_entries(members_.size(), "members of communicators");
      known =
          process.members.insert_or_assign(std::string(address), &members_.emplace_back()).first;
    }
    return *known->second;
  }

  void add(const NcclRecord& /*record*/, Process& process, const NcclNodes& nodes) {
    Member& member = member_at(process, nodes.comm, true);
    member.ranks = nodes.ranks;
    member.local_ranks = nodes.local_ranks;
  }

  void add(const NcclRecord& record, Process& process, const NcclInit& init) {
    const auto parent = process.members.find(init.parent);
    const std::string parent_id = parent != process.members.end() ? parent->second->id : "";
    Member& member = member_at(process, init.comm, true);
    // A child's identifier is a hash, so that it does not grow with each split.
    member.id = parent_id.empty()
                    ? std::string(init.id)
                    : std::to_string(std::hash<std::string>{}(parent_id + " " + init.split));
    member.ranks = init.ranks;
    member.device = record.device;
    member.is_complete = true;
    hosts_.insert(process.host);
  }

  void add(const NcclRecord& /*record*/, Process& /*process*/, const NcclChoiceLine& choice) {
    if (last_call_ && choices_.size() < kMaxKeptCalls &&
        (choice.bytes == last_call_->count_bytes || choice.bytes == last_call_->size)) {
      choices_[{last_call_->type.op, last_call_->size, last_call_->ranks}] = choice;
    }
  }

  void add(const NcclRecord& record, Process& process, const NcclCall& call) {
    if (call.ranks == 1) {
      return;
    }
    Member& member = member_at(process, call.comm, false);
    member.ranks = call.ranks;
    member.device = member.device.value_or(record.device);
    count_call(call.type, call.size, member.totals);
    last_call_ = call;
    auto sequence = std::ranges::find_if(sequences_, [&](const Sequence& each) {
      return each.process == &process && each.device == member.device;
    });
    if (sequence == sequences_.end() && sequences_.size() < kCandidateGpus) {
      sequence = sequences_.insert(sequence, {&process, *member.device});
    }
    if (sequence != sequences_.end() && sequence->calls.size() < kMaxKeptCalls &&
        call.type.kind == CallKind::operation) {
      sequence->calls.push_back({&member, call, record.time_of_day});
    }
  }

  // Members without an identifier are taken to fill communicators in the order of their appearance.
  OperationTotals totals() const {
    OperationCounter counter;
    std::map<std::uint32_t, std::uint64_t> unidentified;
    for (std::uint64_t number = 0; const Member& member : members_) {
      const std::string id =
          member.id.empty()
              ? fmt::format("{} {}", member.ranks, unidentified[member.ranks]++ / member.ranks)
              : member.id;
      counter.of(id, number++) = member.totals;
    }
    return counter.totals();
  }

  // A log dates only the start of a call, so its duration is taken from NCCL's own model.
  std::vector<RecordedCall> calls_of(const Sequence& sequence, const Member& world) const {
    std::vector<RecordedCall> calls;
    std::optional<Nanos> idle_since;
    for (const auto& [member, call, time] : sequence.calls) {
      RecordedCall& own = calls.emplace_back(RecordedCall{
          .operation = {.op = call.type.op, .size = call.size, .groups = {call.ranks, 0}},
          .peer = call.root});
      if (const auto local_ranks = member->local_ranks; local_ranks && world.local_ranks) {
        own.operation.groups.stride =
            local_ranks == member->ranks ? 1 : *world.local_ranks / *local_ranks;
      }
      // A choice within one host says nothing about the network.
      if (const auto choice = choices_.find({call.type.op, call.size, call.ranks});
          choice != choices_.end() && choice->second.algorithm && !is_pairwise(call.type.op) &&
          (choice->second.algorithm == "ring" || call.type.op == Op::all_reduce) &&
          world.local_ranks != world.ranks) {
        own.operation.algorithm = choice->second.algorithm;
        own.operation.protocol = choice->second.protocol;
      }
      if (time) {
        own.duration = from_seconds(seconds_for(call.size, collectives::kDefaultTuningRate) *
                                    bus_factor(call.type.op, call.ranks));
        own.operation.compute = std::max(*time - idle_since.value_or(*time), 0ns);
        idle_since = *time + own.duration;
      }
    }
    return calls;
  }

  std::multimap<std::uint64_t, Process> processes_;
  std::deque<Member> members_;
  std::set<std::string> hosts_;
  std::vector<Sequence> sequences_;
  std::optional<NcclCall> last_call_;
  std::map<std::tuple<Op, Bytes, std::uint32_t>, NcclChoiceLine> choices_;
  std::uint64_t torn_ = 0;
};

bool is_nccl_log(std::string_view head) { return head.find(kNcclMarker) != std::string_view::npos; }

}  // namespace

Format nccl_format() {
  return {RecordFormat::nccl, "an NCCL log", is_nccl_log, new_reader<NcclLogReader>};
}

}  // namespace crosstalk::records
