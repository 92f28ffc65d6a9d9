#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

namespace crosstalk {

// A failure whose text is meant for the user: it names the place, the cause and the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The load may be harming the fabric, so every host must stop at once.
class Brake : public Error {
 public:
  using Error::Error;
};

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

[[noreturn]] inline void brake_for_link(std::string_view port) {
  throw Brake(fmt::format(
      "the link of {} went down, so all load was stopped; check its cable and switch port", port));
}

inline std::string errno_text(int code = errno) { return std::generic_category().message(code); }

}  // namespace crosstalk
