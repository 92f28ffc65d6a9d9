#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

// Errors that are reported to the user. Throw an Error with a Problem, or call fail() with a whole
// message.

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
  // The kinds of error that the program handles differently. No code decides from the text.
  enum class Code : std::uint8_t {
    other,
    safety_abort,  // See SafetyAbort.
    agent_lost,    // An agent cannot be reached, as opposed to one that reported an error.
  };

  explicit Error(Problem problem, Code code = Code::other)
      : std::runtime_error(problem.text()), problem_(std::move(problem)), code_(code) {}
  explicit Error(const std::string& message) : Error(Problem{message}) {}

  const Problem& problem() const { return problem_; }
  Code code() const { return code_; }

 private:
  Problem problem_;
  Code code_;
};

// Thrown when the load may be harming the fabric, so that every host stops at once.
class SafetyAbort : public Error {
 public:
  explicit SafetyAbort(Problem problem) : Error(std::move(problem), Code::safety_abort) {}
  explicit SafetyAbort(const std::string& message) : SafetyAbort(Problem{message}) {}
};

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

inline Problem link_down_problem(std::string_view port) {
  return {fmt::format("the link of {} went down, so all load was stopped", port),
          "check its cable and switch port"};
}

[[noreturn]] inline void abort_for_link_down(std::string_view port) {
  throw SafetyAbort(link_down_problem(port));
}

inline std::string errno_text(int code = errno) { return std::generic_category().message(code); }

}  // namespace crosstalk
