#pragma once

#include <optional>
#include <string_view>

#include "gen/import/input_file.h"

// Reports the values of a JSON text as they are read, without building a tree. A value's place is a
// path such as "/traceEvents/#/args/dtype", in which # stands for any item of a list.

namespace crosstalk::records {

inline constexpr std::size_t kMaxJsonDepth = 64;

class JsonHandler {
 public:
  virtual ~JsonHandler() = default;

  // Takes the text of a string or a number. True is "1", false is "0", and null is not reported.
  virtual void on_value(std::string_view path, std::string_view text) = 0;
  // An object or a list has ended.
  virtual void on_end(std::string_view /*path*/) {}
};

// Each returns whether the text was whole and valid. Otherwise the handler has seen what came
// before the fault. They throw if the text is nested too deeply, or has too long a string.
bool read_json(std::string_view text, JsonHandler& handler);
bool read_json(InputFile& file, JsonHandler& handler);

// Each returns nothing unless the text is a number from 0 to 2 to the power of 62.
std::optional<std::uint64_t> whole_number(std::string_view text);
std::optional<double> real_number(std::string_view text);

}  // namespace crosstalk::records
