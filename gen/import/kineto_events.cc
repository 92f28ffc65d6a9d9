#include "gen/import/kineto_events.h"

#include <algorithm>
#include <array>

#include "core/model/volumes.h"
#include "core/util/text.h"
#include "gen/import/json_stream.h"

namespace crosstalk::records {
namespace {

constexpr std::string_view kEventPath = "/traceEvents/#";
constexpr std::size_t kMaxComputeKernels = 1'000'000;
constexpr std::size_t kMaxGroupNameLength = 64;

// Takes PyTorch's name of a type, or its C++ name. Returns zero for an unknown one.
Bytes bytes_of_type(std::string_view name) {
  // An earlier name takes precedence over a later one that it contains.
  constexpr auto kSizes = std::to_array<std::pair<std::string_view, Bytes>>({{"complexdouble", 16},
                                                                             {"complex<double", 16},
                                                                             {"complex", 8},
                                                                             {"float8", 1},
                                                                             {"float16", 2},
                                                                             {"half", 2},
                                                                             {"float", 4},
                                                                             {"double", 8},
                                                                             {"long", 8},
                                                                             {"int64", 8},
                                                                             {"short", 2},
                                                                             {"int16", 2},
                                                                             {"int8", 1},
                                                                             {"int", 4},
                                                                             {"char", 1},
                                                                             {"byte", 1},
                                                                             {"bool", 1}});
  const std::string lower = lowercase(name);
  const auto* found = std::ranges::find_if(
      kSizes, [&](const auto& size) { return lower.find(size.first) != std::string::npos; });
  return found == kSizes.end() ? 0 : found->second;
}

std::optional<std::uint32_t> rank_from(std::string_view text) {
  const auto number = whole_number(trim(text));
  return number && *number <= kMaxRecordedRanks ? std::optional(static_cast<std::uint32_t>(*number))
                                                : std::nullopt;
}

// The members are given as text such as "[0, 8, 16]". Returns zero if the stride is unknown.
std::uint32_t stride_in(std::string_view members) {
  const auto parts =
      split(members.substr(std::min<std::size_t>(1, members.size()), members.find(']') - 1), ',');
  const auto first = parts.size() > 1 ? rank_from(parts[0]) : std::nullopt;
  const auto second = parts.size() > 1 ? rank_from(parts[1]) : std::nullopt;
  return first && second && *second > *first ? *second - *first : 0;
}

class TraceHandler final : public JsonHandler {
 public:
  explicit TraceHandler(KinetoTrace& trace) : trace_(trace) {}

  void on_value(std::string_view path, std::string_view text) override {
    if (path.starts_with(kEventPath)) {
      on_event_value(path.substr(kEventPath.size()), text);
    } else if (path == "/distributedInfo/rank") {
      trace_.rank = rank_from(text);
    } else if (path == "/distributedInfo/world_size") {
      trace_.world_size = rank_from(text);
    }
  }

  void on_end(std::string_view path) override {
    if (path == kEventPath) {
      add_event();
      event_ = {};
    } else if (path == "/traceEvents/#/args/Input Dims/#") {
      ++event_.tensors;
    } else if (path == "/deviceProperties/#") {
      ++trace_.devices;
    }
  }

 private:
  enum class Category : std::uint8_t { other, kernel, host, annotation };
  enum class Name : std::uint8_t { other, step, nccl_kernel, nccl_annotation, gather };

  struct Event {
    Category category = Category::other;
    Name name = Name::other;
    std::optional<double> start;
    double duration = 0;
    std::optional<CallType> type;
    bool has_arguments = false;
    double elements = 0;  // The larger of the input and the output.
    double first_tensor_elements = 1;
    std::size_t tensors = 0;
    std::optional<Bytes> element_bytes;
    std::optional<Bytes> first_tensor_element_bytes;
    RankGroups groups{0, 0};
    std::string group_name;
  };

  void on_event_value(std::string_view key, std::string_view text) {
    if (constexpr std::string_view kArguments = "/args/"; key.starts_with(kArguments)) {
      on_argument(key.substr(kArguments.size()), text);
    } else if (key == "/cat") {
      on_category(text);
    } else if (key == "/name") {
      on_name(text);
    } else if (key == "/ts") {
      event_.start = real_number(text);
    } else if (key == "/dur") {
      event_.duration = real_number(text).value_or(0);
    }
  }

  void on_category(std::string_view text) {
    if (text == "kernel" || text == "Kernel") {
      event_.category = Category::kernel;
    } else if (text == "cpu_op") {
      event_.category = Category::host;
    } else if (text == "user_annotation") {
      event_.category = Category::annotation;
    }
  }

  void on_name(std::string_view text) {
    if (text.starts_with("ProfilerStep#")) {
      event_.name = Name::step;
    } else if (text.starts_with("nccl:")) {
      event_.name = Name::nccl_annotation;
      event_.type = call_type_named(text);
    } else if (text.starts_with("nccl") || text.starts_with("rccl")) {
      event_.name = Name::nccl_kernel;
    } else if (text.starts_with("c10d::_allgather_base")) {
      event_.name = Name::gather;
    }
  }

  void on_argument(std::string_view key, std::string_view text) {
    if (key == "Collective name") {
      event_.type = call_type_named(text);
      event_.has_arguments = true;
    } else if (key == "In msg nelems" || key == "Out msg nelems") {
      event_.elements = std::max(event_.elements, real_number(text).value_or(0));
    } else if (key == "dtype") {
      event_.element_bytes = bytes_of_type(text);
    } else if (key == "Group size") {
      event_.groups.size = rank_from(text).value_or(0);
    } else if (key == "Process Group Ranks") {
      event_.groups.stride = stride_in(text);
    } else if (key == "Process Group Name") {
      event_.group_name = text.substr(0, kMaxGroupNameLength);
    } else if (key == "Input Dims/#/#" && event_.tensors == 0) {
      event_.first_tensor_elements *= real_number(text).value_or(0);
    } else if (key == "Input type/#" && !event_.first_tensor_element_bytes &&
               event_.name != Name::other) {
      event_.first_tensor_element_bytes = bytes_of_type(text);
    }
  }

  void add_event() {
    if (!event_.start || event_.category == Category::other) {
      return;
    }
    const TimeSpan time{*event_.start, *event_.start + event_.duration};
    const bool is_kernel = event_.category == Category::kernel;
    if (event_.has_arguments) {
      add_call(is_kernel ? trace_.kernel_calls : trace_.host_calls, time, event_.elements,
               event_.element_bytes);
    } else if (event_.name == Name::nccl_annotation || event_.name == Name::gather) {
      event_.type = event_.type.value_or(CallType{CallKind::operation, Op::all_gather});
      // Without recorded shapes, the call has no size.
      add_call(event_.name == Name::gather ? trace_.gather_outputs : trace_.annotations, time,
               event_.tensors > 0 ? event_.first_tensor_elements : 0,
               event_.tensors > 0 ? event_.first_tensor_element_bytes : 1);
    }
    if (is_kernel && (event_.name == Name::nccl_kernel || event_.has_arguments)) {
      trace_.nccl_kernels.push_back(time);
    } else if (is_kernel && trace_.compute_kernels.size() < kMaxComputeKernels) {
      trace_.compute_kernels.push_back(time);
    } else if (event_.name == Name::step) {
      trace_.steps.push_back(time);
    }
    require_few_entries(trace_.nccl_kernels.size() + trace_.steps.size(), "NCCL kernels");
  }

  void add_call(std::deque<TraceCall>& calls, TimeSpan time, double elements,
                std::optional<Bytes> element_bytes) {
    const CallType type = event_.type.value_or(CallType{});
    if (type.kind == CallKind::none || event_.groups.size == 1) {
      return;
    }
    const double size = elements * static_cast<double>(element_bytes.value_or(0));
    if (element_bytes.value_or(0) == 0 || !(size <= static_cast<double>(kMaxCollectiveSize))) {
      trace_.damaged += &calls == &trace_.gather_outputs ? 0 : 1;
      return;
    }
    const auto [name, is_new] =
        group_numbers_.try_emplace(event_.group_name, trace_.group_names.size());
    if (is_new) {
      trace_.group_names.push_back(event_.group_name);
    }
    calls.push_back({time, type, static_cast<Bytes>(size), event_.groups, name->second});
    require_few_entries(calls.size(), "calls in one trace");
  }

  KinetoTrace& trace_;
  Event event_;
  std::map<std::string, std::uint32_t> group_numbers_{{"", 0}};
};

}  // namespace

KinetoTrace read_kineto_trace(InputFile& file) {
  KinetoTrace trace;
  TraceHandler handler(trace);
  trace.is_whole = read_json(file, handler);
  return trace;
}

}  // namespace crosstalk::records
