#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "core/util/units.h"

// One file of a record, which is read once from start to end in bounded memory.

namespace crosstalk::records {

// The limit for a line, a JSON string or a protobuf message.
inline constexpr Bytes kMaxItemBytes = 16 * kMiB;
inline constexpr Bytes kMaxFileBytes = 256 * kGiB;

class InputFile {
 public:
  // Returns an empty block at the end. A block is valid until the next call.
  using BlockSource = std::function<std::string_view()>;

  InputFile(std::string name, BlockSource source);

  const std::string& name() const { return name_; }
  // The first few MiB, without a UTF-8 byte-order mark. It is valid until the file is read.
  std::string_view head() const { return head_; }

  // Returns the whole content, block by block, and then an empty block.
  std::string_view next_block();
  // Calls `use` with each line, without its end. Returns the number of lines that were left out for
  // being longer than kMaxItemBytes.
  std::uint64_t for_each_line(const std::function<void(std::string_view)>& use);

 private:
  std::string name_;
  BlockSource source_;
  std::string head_;
  bool head_was_read_ = false;
  bool ended_ = false;
  Bytes size_ = 0;
};

}  // namespace crosstalk::records
