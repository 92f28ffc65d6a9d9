#pragma once

#include <map>
#include <string>

#include "gen/scenario/toml/section.h"

namespace crosstalk::scenario {

// A flag that takes a value, for the commands that have too many to give each a field.
struct FlagInfo {
  std::string_view name;  // "--minbytes".
  std::string_view letter;
  std::string_view value;
  std::string_view help;  // Empty: it is left out of --help.
};

// Flags by long name, or variables of the environment.
using FlagValues = std::map<std::string, std::string, std::less<>>;

// Parses them, and collects their errors.
class FlagReader {
 public:
  FlagReader(const FlagValues& given, Problems& problems) : given_(given), problems_(problems) {}

  bool has(std::string_view name) const { return given_.contains(name); }
  void report(std::string_view name, std::string problem) const {
    problems_.add({std::string(name)}, std::move(problem));
  }

  // Each gives false if the flag is missing or its value is bad.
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
