// Reads Chakra execution traces, one for each rank. A trace is a series of protobuf messages, each
// after its length: first the metadata, and then the nodes.

#include <protozero/pbf_reader.hpp>

#include <algorithm>
#include <array>

#include "core/model/volumes.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/import/formats.h"
#include "gen/import/json_stream.h"

namespace crosstalk::records {
namespace {

using protozero::pbf_reader;
using protozero::tag_and_type;

constexpr auto kVarint = protozero::pbf_wire_type::varint;
constexpr auto kBytes = protozero::pbf_wire_type::length_delimited;

// These are the values of a node's type.
constexpr std::uint64_t kComputeNode = 4;
constexpr std::uint64_t kSendNode = 5;
constexpr std::uint64_t kReceiveNode = 6;
constexpr std::uint64_t kCollectiveNode = 7;

std::string_view view_of(pbf_reader& message) {
  const protozero::data_view view = message.get_view();
  return {view.data(), view.size()};
}

// Removes one message and its length from the front of `data`. Returns nothing if it is not whole.
std::optional<std::string_view> take_message(std::string_view& data) {
  const char* start = std::to_address(data.begin());
  std::uint64_t size = 0;
  try {
    size = protozero::decode_varint(&start, std::to_address(data.end()));
  } catch (const protozero::end_of_buffer_exception&) {
    return std::nullopt;
  }
  const std::string_view rest(start, std::to_address(data.end()));
  if (size > rest.size()) {
    return std::nullopt;
  }
  data = rest.substr(size);
  return rest.substr(0, size);
}

struct ChakraNode {
  std::string_view name;
  std::uint64_t type = 0;
  std::uint64_t micros = 0;
  std::string_view input_values;
  bool is_on_cpu = false;
  std::uint64_t collective = 0;
  Bytes size = 0;
  std::optional<std::uint64_t> peer;
  std::string_view group;

  CallType call_type() const {
    constexpr auto kCollectives = std::to_array<std::string_view>(
        {"allreduce", "reduce", "allgather", "gather", "scatter", "broadcast", "alltoall",
         "reducescatter", "reducescatter"});
    if (type == kSendNode || type == kReceiveNode) {
      return call_type_named(type == kSendNode ? "send" : "recv");
    }
    return type == kCollectiveNode && collective < kCollectives.size()
               ? call_type_named(kCollectives.at(collective))
               : CallType{};
  }
};

// An attribute's value is in one of many fields, by its type.
void read_attribute(pbf_reader attribute, ChakraNode& node) {
  std::string_view name;
  std::string_view text;
  std::uint64_t number = 0;
  while (attribute.next()) {
    if (attribute.tag_and_type() == tag_and_type(1, kBytes)) {
      name = view_of(attribute);
    } else if (attribute.tag_and_type() == tag_and_type(29, kBytes)) {
      text = view_of(attribute);
    } else if (attribute.wire_type() == kVarint) {
      number = attribute.get_uint64();
    } else {
      attribute.skip();
    }
  }
  if (name == "is_cpu_op") {
    node.is_on_cpu = number != 0;
  } else if (name == "comm_type") {
    node.collective = number;
  } else if (name == "comm_size") {
    node.size = number;
  } else if (name == "comm_dst" || name == "comm_src") {
    node.peer = number;
  } else if (name == "pg_name") {
    node.group = text.substr(0, 64);
  }
}

ChakraNode parse_node(std::string_view bytes) {
  ChakraNode node;
  for (pbf_reader message(bytes.data(), bytes.size()); message.next();) {
    switch (message.tag_and_type()) {
      case tag_and_type(2, kBytes):
        node.name = view_of(message);
        break;
      case tag_and_type(3, kVarint):
        node.type = message.get_uint64();
        break;
      case tag_and_type(7, kVarint):
        node.micros = message.get_uint64();
        break;
      case tag_and_type(8, kBytes):
        if (pbf_reader inputs = message.get_message(); inputs.next(1, kBytes)) {
          node.input_values = view_of(inputs);
        }
        break;
      case tag_and_type(10, kBytes):
        read_attribute(message.get_message(), node);
        break;
      default:
        message.skip();
    }
  }
  return node;
}

// Reads the list of process groups that PyTorch records.
class GroupList final : public JsonHandler {
 public:
  GroupList(std::map<std::string, RankGroups, std::less<>>& groups, std::uint32_t& gpus)
      : groups_(groups), gpus_(gpus) {}

  void on_value(std::string_view path, std::string_view text) override {
    const std::uint64_t number =
        std::min<std::uint64_t>(whole_number(text).value_or(0), kMaxRecordedRanks - 1);
    if (path == "/#/pg_name") {
      name_ = text;
    } else if (path == "/#/group_size" || path == "/#/pg_size") {
      gpus_ = std::max(gpus_, static_cast<std::uint32_t>(number));
    } else if (path == "/#/ranks/#" && ranks_.size() < kMaxRecordedRanks) {
      ranks_.push_back(static_cast<std::uint32_t>(number));
      gpus_ = std::max(gpus_, ranks_.back() + 1);
    }
  }

  void on_end(std::string_view path) override {
    if (path == "/#") {
      std::ranges::sort(ranks_);
      groups_[name_] = {static_cast<std::uint32_t>(ranks_.size()),
                        ranks_.size() > 1 ? ranks_[1] - ranks_[0] : 0};
      ranks_.clear();
      require_few_entries(groups_.size(), "process groups");
    }
  }

 private:
  std::map<std::string, RankGroups, std::less<>>& groups_;
  std::uint32_t& gpus_;
  std::string name_;
  std::vector<std::uint32_t> ranks_;
};

class ChakraReader final : public RecordReader {
 public:
  void read(InputFile& file, Record& record) override {
    keeps_calls_ = training_.calls.empty();
    compute_ = keeps_calls_ ? 0ns : compute_;
    ++files_;
    std::string buffer;
    bool is_metadata = true;
    try {
      for (std::string_view block = file.next_block(); !block.empty(); block = file.next_block()) {
        std::string_view unread = buffer += block;
        while (const auto message = take_message(unread)) {
          if (!std::exchange(is_metadata, false)) {
            add(parse_node(*message), record);
          }
        }
        buffer.erase(0, buffer.size() - unread.size());
        if (buffer.size() > kMaxItemBytes) {
          break;
        }
      }
    } catch (const protozero::exception&) {
      buffer = "?";  // Nothing marks where the next message begins.
    }
    if (!buffer.empty()) {
      ++record.damaged;
      record.warnings.push_back(
          fmt::format("{} is cut short or invalid, so only the nodes before that were read.",
                      printable(file.name())));
    }
  }

  // A node gives only one rank's part of an all-gather, so those sizes are completed here.
  void finish(const RecordHints& hints, Record& record) override {
    gpus_ = std::max(gpus_, files_);
    training_.gpus = gpus_ > 1 ? std::optional(gpus_) : std::nullopt;
    const std::uint32_t world = hints.gpus.value_or(training_.gpus.value_or(kAssumedGpus));
    const auto members_of = [&](const RankGroups& groups) {
      return groups.size > 0 ? groups.size : world;
    };
    for (RecordedCall& call : training_.calls) {
      if (ListedOperation& operation = call.operation; operation.op == Op::all_gather) {
        operation.size =
            std::min(operation.size * members_of(operation.groups), kMaxCollectiveSize);
      }
    }
    OperationCounter counter;
    for (auto& [key, totals] : totals_) {
      if (const auto gathers = totals.by_op.find(Op::all_gather); gathers != totals.by_op.end()) {
        gathers->second.bytes *= members_of(groups_named(key.first));
      }
      counter.of(key.first, key.second) = totals;
    }
    training_.totals = counter.totals();
    training_.final_compute = compute_;
    record.training = std::move(training_);
  }

 private:
  RankGroups groups_named(std::string_view name) const {
    const auto found = groups_.find(name);
    return found == groups_.end() ? RankGroups{0, 0} : found->second;
  }

  void add(const ChakraNode& node, Record& record) {
    constexpr std::uint64_t kMaxMicros = 3'600'000'000;
    if (const std::string_view list = node.input_values;
        node.name == "## process_group:init ##" && list.size() > 4) {
      GroupList handler(groups_, gpus_);
      read_json(list.substr(2, list.size() - 4), handler);
    }
    const Nanos duration = std::chrono::microseconds(std::min(node.micros, kMaxMicros));
    const CallType type = node.call_type();
    const RankGroups groups = groups_named(node.group);
    if (node.is_on_cpu || groups.size == 1) {
      return;
    }
    if (node.type == kComputeNode && keeps_calls_) {
      compute_ = std::min<Nanos>(compute_ + duration, 1h);
    }
    if (type.kind == CallKind::none) {
      return;
    }
    if (node.size > kMaxCollectiveSize || node.peer >= kMaxRecordedRanks) {
      ++record.damaged;
      return;
    }
    const auto peer =
        node.peer ? std::optional(static_cast<std::uint32_t>(*node.peer)) : std::nullopt;
    gpus_ = std::max(gpus_, peer.value_or(0) + 1);
    count_call(type, node.size, totals_[{std::string(node.group), files_}]);
    require_few_entries(totals_.size(), "members of process groups");
    if (keeps_calls_ && type.kind == CallKind::operation &&
        training_.calls.size() < kMaxKeptCalls) {
      training_.calls.push_back({{.compute = std::exchange(compute_, 0ns),
                                  .op = type.op,
                                  .size = node.size,
                                  .groups = groups},
                                 duration,
                                 peer});
    }
  }

  TrainingRecord training_;
  std::map<std::pair<std::string, std::uint32_t>, OperationTotals> totals_;  // By group and file.
  std::map<std::string, RankGroups, std::less<>> groups_;
  std::uint32_t files_ = 0;
  std::uint32_t gpus_ = 0;
  bool keeps_calls_ = true;
  Nanos compute_{};  // Since the last call that was kept.
};

// The format has no magic number, so the first two messages must look right.
bool is_chakra_trace(std::string_view head) {
  try {
    const auto metadata = take_message(head);
    const auto first_node = metadata ? take_message(head) : std::nullopt;
    if (!metadata || !first_node) {
      return false;
    }
    for (pbf_reader message(metadata->data(), metadata->size()); message.next(); message.skip()) {
      if (message.tag() > 2 || message.wire_type() != kBytes) {
        return false;
      }
    }
    const ChakraNode node = parse_node(*first_node);
    return !node.name.empty() && node.type > 0 && node.type <= kCollectiveNode;
  } catch (const protozero::exception&) {
    return false;
  }
}

}  // namespace

Format chakra_format() {
  return {RecordFormat::chakra, "a Chakra trace", is_chakra_trace, new_reader<ChakraReader>};
}

}  // namespace crosstalk::records
