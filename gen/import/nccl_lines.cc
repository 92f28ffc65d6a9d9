#include "gen/import/nccl_lines.h"

#include <boost/container/static_vector.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "core/model/volumes.h"
#include "gen/import/json_stream.h"

namespace crosstalk::records {
namespace {

constexpr std::string_view kCallMarker = ": opCount ";
constexpr std::string_view kDigits = "0123456789";
constexpr std::size_t kNowhere = std::string_view::npos;

// The first words of a record, most of which are pairs of a key and a value.
class Words {
 public:
  explicit Words(std::string_view text) {
    while (!text.empty() && words_.size() < words_.capacity()) {
      const std::size_t end = std::min(text.find(' '), text.size());
      words_.push_back(text.substr(0, end));
      text.remove_prefix(std::min(end + 1, text.size()));
    }
  }

  std::string_view at(std::size_t index) const {
    return index < words_.size() ? words_[index] : "";
  }
  std::size_t find(std::string_view word) const {
    return std::ranges::find(words_, word) - words_.begin();
  }
  std::string_view after(std::string_view key) const { return at(find(key) + 1); }
  // Returns zero unless the value is a possible number of ranks.
  std::uint32_t ranks_after(std::string_view key) const {
    const std::uint64_t value = whole_number(after(key)).value_or(0);
    return value <= kMaxRecordedRanks ? static_cast<std::uint32_t>(value) : 0;
  }

 private:
  boost::container::static_vector<std::string_view, 40> words_;
};

bool is_pointer(std::string_view word) {
  return word == "(nil)" || (word.starts_with("0x") && word.size() <= 18 &&
                             word.find_first_not_of("0123456789abcdef", 2) == kNowhere);
}

// Removes the digits from the end of `text`, and the `before` that must precede them.
std::optional<std::uint64_t> take_last_number(std::string_view& text, std::string_view before) {
  const std::size_t start = text.find_last_not_of(kDigits) + 1;
  const auto number = whole_number(text.substr(start));
  text = text.substr(0, start);
  if (!text.ends_with(before)) {
    return std::nullopt;
  }
  text.remove_suffix(before.size());
  return number;
}

// Finds a time such as 16:23:47.123456 shortly before the end of `text`.
std::optional<Nanos> time_of_day_in(std::string_view text) {
  constexpr std::size_t kMaxDistance = 24;
  const std::size_t point = text.rfind('.');
  if (point == kNowhere || point < 8 || text.size() - point > kMaxDistance ||
      text[point - 3] != ':' || text[point - 6] != ':') {
    return std::nullopt;
  }
  const std::size_t end = std::min(text.find_first_not_of(kDigits, point + 1), text.size());
  const auto hours = whole_number(text.substr(point - 8, 2));
  const auto minutes = whole_number(text.substr(point - 5, 2));
  const auto seconds = real_number(text.substr(point - 2, end - point + 2));
  if (!hours || !minutes || !seconds || end - point <= 3) {
    return std::nullopt;
  }
  return from_seconds(static_cast<double>(3600 * *hours + 60 * *minutes) + *seconds);
}

// `text` must end with HOST:PID:TID [DEVICE.
std::optional<NcclRecord> parse_origin(std::string_view text) {
  const auto device = take_last_number(text, " [");
  const auto thread = take_last_number(text, ":");
  const auto process = take_last_number(text, ":");
  if (!device || !thread || !process) {
    return std::nullopt;
  }
  constexpr std::size_t kMaxHostLength = 255;
  std::size_t start = text.size();
  for (const std::size_t limit = start - std::min(start, kMaxHostLength); start > limit; --start) {
    const auto letter = static_cast<unsigned char>(text[start - 1]);
    if (std::isalnum(letter) == 0 && letter != '-' && letter != '_' && letter != '.') {
      break;
    }
  }
  return NcclRecord{text.substr(start), *process, *device, time_of_day_in(text.substr(0, start))};
}

std::optional<NcclCall> parse_call(const Words& words) {
  constexpr auto kElementBytes = std::to_array<Bytes>({1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1});
  constexpr std::string_view kRanksPrefix = "[nranks=";
  const std::string_view ranks_word = words.at(words.find("comm") + 2);
  const auto count = whole_number(words.after("count"));
  const auto datatype = whole_number(words.after("datatype"));
  if (!ranks_word.starts_with(kRanksPrefix) || ranks_word.find(']') == kNowhere || !count ||
      *count > kMaxCollectiveSize || !datatype || *datatype >= kElementBytes.size() ||
      !whole_number(words.after("op")) || !whole_number(words.after("root")) ||
      !std::ranges::all_of(std::array{"sendbuff", "recvbuff", "comm"},
                           [&](const char* key) { return is_pointer(words.after(key)); })) {
    return std::nullopt;
  }
  const std::uint64_t ranks =
      whole_number(
          ranks_word.substr(kRanksPrefix.size(), ranks_word.find(']') - kRanksPrefix.size()))
          .value_or(0);
  if (ranks == 0 || ranks > kMaxRecordedRanks) {
    return std::nullopt;
  }
  NcclCall call{.type = call_type_named(words.at(0)),
                .count_bytes = *count * kElementBytes.at(*datatype),
                .ranks = static_cast<std::uint32_t>(ranks),
                .root = words.ranks_after("root"),
                .comm = words.after("comm")};
  call.size = call.count_bytes * (has_part_per_rank(call.type.op) ? ranks : 1);
  return call.type.kind != CallKind::none && call.size <= kMaxCollectiveSize ? std::optional(call)
                                                                             : std::nullopt;
}

// Older versions give numbers, and newer ones give names.
std::optional<NcclChoiceLine> parse_choice(const Words& words) {
  const std::size_t bytes_at = words.find("Bytes");
  const auto bytes = bytes_at > 0 ? whole_number(words.at(bytes_at - 1)) : std::nullopt;
  const std::string_view algorithm = words.after("Algo");
  const std::string_view protocol = words.after("proto");
  NcclChoiceLine choice{bytes.value_or(0)};
  if (algorithm == "TREE" || algorithm == "0") {
    choice.algorithm = "tree";
  } else if (algorithm == "RING" || algorithm == "1") {
    choice.algorithm = "ring";
  }
  if (protocol == "LL" || protocol == "0") {
    choice.protocol = Protocol::ll;
  } else if (protocol == "LL128" || protocol == "1") {
    choice.protocol = Protocol::ll128;
  } else if (protocol != "SIMPLE" && protocol != "2") {
    return std::nullopt;
  }
  return bytes ? std::optional(choice) : std::nullopt;
}

// Returns whether the text is a whole record of a known kind.
bool parse_content(std::string_view text, NcclRecord& record) {
  const Words words(text);
  if (words.at(1) == "opCount") {
    const auto call = parse_call(words);
    record.content = call.value_or(NcclCall{});
    return call.has_value();
  }
  if (words.after("Bytes") == "->") {
    const auto choice = parse_choice(words);
    record.content = choice.value_or(NcclChoiceLine{});
    return choice.has_value();
  }
  const std::string_view comm = words.after("comm");
  if (words.after("Init").starts_with("COMPLETE") && words.ranks_after("nranks") > 0) {
    record.content =
        NcclInit{comm, words.ranks_after("nranks"), words.after("commId"), words.after("parent"),
                 fmt::format("{} {}{}", words.after("color"), words.after("splitCount"),
                             words.after("childCount"))};
    return is_pointer(comm);
  }
  const NcclNodes nodes{comm, words.ranks_after("nRanks"), words.ranks_after("localRanks")};
  record.content = nodes;
  return is_pointer(comm) && nodes.local_ranks > 0 && nodes.local_ranks <= nodes.ranks;
}

}  // namespace

std::size_t parse_nccl_line(std::string_view line,
                            const std::function<void(const NcclRecord&)>& use) {
  std::size_t torn = 0;
  for (std::size_t at = line.find(kCallMarker); at != kNowhere;
       at = line.find(kCallMarker, at + 1)) {
    ++torn;
  }
  for (std::size_t marker = line.find(kNcclMarker); marker != kNowhere;) {
    std::optional<NcclRecord> record = parse_origin(line.substr(0, marker));
    line.remove_prefix(marker + kNcclMarker.size());
    marker = line.find(kNcclMarker);
    if (record && parse_content(line.substr(0, marker), *record)) {
      torn -= std::holds_alternative<NcclCall>(record->content) && torn > 0 ? 1 : 0;
      use(*record);
    }
  }
  return torn;
}

}  // namespace crosstalk::records
