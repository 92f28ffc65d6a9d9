#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "gen/scenario/toml/section.h"

// Table-driven flags, for commands that have too many to give each its own field. A command
// declares an array of `FlagInfo`. The command line is collected as text into `FlagValues`, and a
// `FlagReader` parses the values, so that all errors can be reported together.

namespace crosstalk::scenario {

// A flag that takes a value.
struct FlagInfo {
  std::string_view name;    // The long form, such as "--minbytes".
  std::string_view letter;  // The short form, such as "-b". It may be empty.
  std::string_view value;   // The placeholder that --help shows, such as "SIZE".
  std::string_view help;    // If this is empty, --help omits the flag.
};

// Maps a flag's long name, or the name of an environment variable, to its text.
using FlagValues = std::map<std::string, std::string, std::less<>>;

// Parses flag values, and adds each error to `problems` under the flag's name.
class FlagReader {
 public:
  FlagReader(const FlagValues& given, Problems& problems) : given_(given), problems_(problems) {}

  bool has(std::string_view name) const { return given_.contains(name); }
  void report(std::string_view name, std::string problem) const {
    problems_.add({std::string(name)}, std::move(problem));
  }

  // Both overloads return false if the flag is missing or its value is invalid.
  bool read(std::string_view name, const std::function<void(const std::string&)>& use) const {
    const auto found = given_.find(name);
    return found != given_.end() &&
           problems_.attempt({found->first}, "", [&] { use(found->second); });
  }
  template <typename Target, typename Parse>
  bool read(std::string_view name, Target& target, Parse parse) const {
    return read(name, [&](const std::string& text) { target = parse(text); });
  }

 private:
  const FlagValues& given_;
  Problems& problems_;
};

}  // namespace crosstalk::scenario
