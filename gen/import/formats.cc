#include "gen/import/formats.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::records {
namespace {

const std::array<Format, 5>& formats() {
  // A log may quote anything, and any bytes may look like protobuf, so those two come last.
  static const std::array table{spark_format(), inspector_format(), kineto_format(), nccl_format(),
                                chakra_format()};
  return table;
}

std::string why_unknown(std::string_view head) {
  const auto begins_with = [&](std::string_view part) {
    return head.substr(0, 1000).find(part) != std::string_view::npos;
  };
  if (head.starts_with("LZ4Block") || head.starts_with("\x82SNAPPY")) {
    return "it is compressed with Spark's own framing of LZ4 or Snappy; set "
           "spark.eventLog.compression.codec to zstd, or download the log from the history server";
  }
  if (head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff")) {
    return "it is in UTF-16, as PowerShell saves output; convert it with `iconv -f UTF-16 -t "
           "UTF-8`";
  }
  if (begins_with("\"schema\"") && begins_with("\"nodes\"")) {
    return "it is PyTorch's host execution trace, which has no durations; import the profiler's "
           "Kineto trace of the same run, or convert both to a Chakra trace";
  }
  if (head.size() > 1 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5) {
    return "it is a Python pickle, such as a flight recorder's dump, which could run code when it "
           "is "
           "loaded; import a profiler trace or an NCCL log instead";
  }
  return "its format is unknown; give a Spark event log, a PyTorch profiler trace, an NCCL or RCCL "
         "debug log, an NCCL Inspector file or a Chakra trace";
}

}  // namespace

const Format& format_named(RecordFormat name) {
  return *std::ranges::find(formats(), name, &Format::name);
}

void RecordBuilder::add(InputFile& file, bool is_named) {
  const auto* format = std::ranges::find_if(
      formats(), [&](const Format& each) { return each.recognises(file.head()); });
  if (format == formats().end()) {
    if (is_named) {
      throw Error(why_unknown(file.head()));
    }
    // Hadoop keeps a hidden checksum beside each file.
    if (!std::filesystem::path(file.name()).filename().string().starts_with('.')) {
      first_reason_ = left_out_.empty() ? why_unknown(file.head()) : first_reason_;
      left_out_.push_back(printable(file.name()));
    }
    return;
  }
  if (!readers_.contains(format->name)) {
    for (const RecordFormat known : record_.formats) {
      if (known != RecordFormat::spark && format->name != RecordFormat::spark) {
        fail(
            "it is {}, but an earlier file is {}, so the same traffic could count twice; import "
            "only one of them",
            format->title, format_named(known).title);
      }
    }
    record_.formats.push_back(format->name);
    readers_[format->name] = format->make_reader();
  }
  ++record_.files;
  readers_[format->name]->read(file, record_);
}

Record RecordBuilder::finish(const RecordHints& hints, std::vector<std::string> warnings) {
  if (readers_.empty() && !left_out_.empty()) {
    fail("{}: {}", left_out_.front(), first_reason_);
  }
  if (readers_.empty()) {
    fail("{}", warnings.empty() ? "the files are empty; check that the job wrote its record"
                                : warnings.front() + " Nothing was whole; copy the file again.");
  }
  record_.warnings.insert(record_.warnings.begin(), warnings.begin(), warnings.end());
  if (!left_out_.empty()) {
    record_.warnings.push_back(fmt::format(
        "These files have no known format, and were left out: {}.", list_briefly(left_out_)));
  }
  for (const auto& [name, reader] : readers_) {
    reader->finish(hints, record_);
  }
  if (record_.damaged > 0) {
    record_.warnings.push_back(fmt::format(
        "Torn, cut or invalid entries were left out, {} in all, so the totals may be too low.",
        record_.damaged));
  }
  return std::move(record_);
}

}  // namespace crosstalk::records
