#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

namespace crosstalk {

// What went wrong, and what the user can do about it.
struct Problem {
  std::string cause;
  std::string remedy;  // Empty if there is none, or if `cause` is a whole message.

  std::string text() const { return remedy.empty() ? cause : cause + "; " + remedy; }
  bool operator==(const Problem&) const = default;
};

// A failure whose text is meant for the user: it names the place, the cause and the remedy.
class Error : public std::runtime_error {
 public:
  explicit Error(Problem problem)
      : std::runtime_error(problem.text()), problem_(std::move(problem)) {}
  explicit Error(const std::string& message) : Error(Problem{message}) {}

  const Problem& problem() const { return problem_; }

 private:
  Problem problem_;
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
