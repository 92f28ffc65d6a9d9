#include "gen/import/input_file.h"

#include <utility>

#include "core/util/error.h"

namespace crosstalk::records {

InputFile::InputFile(std::string name, BlockSource source)
    : name_(std::move(name)), source_(std::move(source)) {
  // A launcher may print a great deal before a log's first record.
  constexpr Bytes kHeadBytes = 4 * kMiB;
  while (head_.size() < kHeadBytes && !ended_) {
    const std::string_view block = source_();
    head_ += block;
    ended_ = block.empty();
  }
  if (constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
      head_.starts_with(kByteOrderMark)) {
    head_.erase(0, kByteOrderMark.size());
  }
}

std::string_view InputFile::next_block() {
  if (!std::exchange(head_was_read_, true)) {
    return head_;
  }
  const std::string_view block = ended_ ? std::string_view{} : source_();
  ended_ = block.empty();
  size_ += block.size();
  if (size_ > kMaxFileBytes) {
    fail("it holds more than the limit of {}; import a shorter part of the job",
         format_size(kMaxFileBytes));
  }
  return block;
}

std::uint64_t InputFile::for_each_line(const std::function<void(std::string_view)>& use) {
  std::uint64_t too_long = 0;
  std::string started;  // The part of the current line that earlier blocks held.
  const auto end_line = [&](std::string_view rest) {
    const std::string_view line = started.empty() ? rest : std::string_view(started += rest);
    if (line.size() > kMaxItemBytes) {
      ++too_long;
    } else if (!line.empty()) {
      use(line.ends_with('\r') ? line.substr(0, line.size() - 1) : line);
    }
    started.clear();
  };
  for (std::string_view block = next_block(); !block.empty(); block = next_block()) {
    for (std::size_t end = block.find('\n'); end != std::string_view::npos;
         end = block.find('\n')) {
      end_line(block.substr(0, end));
      block.remove_prefix(end + 1);
    }
    if (started.size() <= kMaxItemBytes) {
      started += block;
    }
  }
  end_line({});
  return too_long;
}

}  // namespace crosstalk::records
