// Reads the files of NCCL's Inspector plugin, which have a line of JSON for each call.

#include <set>

#include "core/model/volumes.h"
#include "core/util/text.h"
#include "gen/import/formats.h"
#include "gen/import/json_stream.h"

namespace crosstalk::records {
namespace {

struct InspectorLine final : JsonHandler {
  void on_value(std::string_view path, std::string_view text) override {
    if (path == "/header/id") {
      communicator = text;
    } else if (path == "/header/rank") {
      rank = whole_number(text);
    } else if (path == "/header/n_ranks") {
      ranks = whole_number(text).value_or(0);
    } else if (path == "/header/nnodes") {
      hosts = whole_number(text).value_or(0);
    } else if (path == "/metadata/hostname") {
      host = text;
    } else if (path == "/metadata/pid") {
      process = text;
    } else if (path == "/coll_perf/coll" || path == "/p2p_perf/p2p") {
      type = call_type_named(text);
    } else if (path == "/coll_perf/coll_msg_size_bytes" || path == "/p2p_perf/p2p_msg_size_bytes") {
      bytes = whole_number(text).value_or(UINT64_MAX);
    }
  }

  // The Inspector gives one rank's part of a buffer that is divided.
  Bytes size() const { return bytes * (has_part_per_rank(type.op) ? ranks : 1); }
  bool is_valid() const {
    return rank && hosts > 0 && hosts <= ranks && ranks <= kMaxRecordedRanks &&
           bytes <= kMaxCollectiveSize && size() <= kMaxCollectiveSize;
  }

  std::string communicator;
  std::optional<std::uint64_t> rank;
  std::uint64_t ranks = 0;
  std::uint64_t hosts = 0;
  std::string host;
  std::string process;
  CallType type;
  Bytes bytes = UINT64_MAX;
};

class InspectorReader final : public RecordReader {
 public:
  void read(InputFile& file, Record& record) override {
    record.damaged += file.for_each_line([&](std::string_view text) {
      if (InspectorLine line; !read_json(text, line) || !line.is_valid()) {
        record.damaged += trim(text).empty() ? 0 : 1;
      } else if (line.ranks > 1) {
        add(line);
      }
    });
  }

  void finish(const RecordHints& /*hints*/, Record& record) override {
    training_.totals = counter_.totals();
    training_.hosts.assign(hosts_.begin(), hosts_.end());
    // Until now, the stride has held the group's ranks on each host.
    for (RecordedCall& call : training_.calls) {
      RankGroups& groups = call.operation.groups;
      groups.stride =
          groups.stride == groups.size ? 1 : training_.gpus_per_host.value_or(1) / groups.stride;
    }
    record.training = std::move(training_);
  }

 private:
  void add(const InspectorLine& line) {
    constexpr std::size_t kMaxNameLength = 255;
    count_call(line.type, line.size(),
               counter_.of(line.communicator.substr(0, kMaxNameLength), line.rank.value_or(0)));
    hosts_.insert(line.host.substr(0, kMaxNameLength));
    require_few_entries(hosts_.size(), "hosts");
    const auto ranks = static_cast<std::uint32_t>(line.ranks);
    const auto per_host = static_cast<std::uint32_t>(line.ranks / line.hosts);
    if (ranks > training_.gpus) {
      training_.gpus = ranks;
      training_.gpus_per_host = per_host;
    }
    first_process_ = first_process_.value_or(std::pair{line.host, line.process});
    if (first_process_ == std::pair{line.host, line.process} &&
        line.type.kind == CallKind::operation && training_.calls.size() < kMaxKeptCalls) {
      training_.calls.push_back(
          {{.op = line.type.op, .size = line.size(), .groups = {ranks, per_host}}});
    }
  }

  OperationCounter counter_;
  TrainingRecord training_;
  std::set<std::string> hosts_;
  std::optional<std::pair<std::string, std::string>> first_process_;
};

bool is_inspector_file(std::string_view head) {
  return head.substr(0, 4 * kKiB).find("\"inspector_output_format_version\"") !=
             std::string_view::npos ||
         head.substr(0, 4 * kKiB).find("\"coll_perf\"") != std::string_view::npos;
}

}  // namespace

Format inspector_format() {
  return {RecordFormat::inspector, "an NCCL Inspector file", is_inspector_file,
          new_reader<InspectorReader>};
}

}  // namespace crosstalk::records
