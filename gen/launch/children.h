#pragma once

#include <sys/types.h>

#include <span>
#include <string>
#include <vector>

#include "core/util/clock.h"
#include "core/util/file_descriptor.h"
#include "core/util/owned.h"

namespace crosstalk::launch {

// Processes with a pipe each way. Each has a session of its own, so that a terminal's interrupt
// spares it. Their input closes when this process ends, however it ends.
class Children : NonMovable {
 public:
  struct Line {
    std::size_t child = 0;
    std::string text;
    bool is_end = false;  // Its output has closed.
  };

  // Closes their input, and kills those that have not ended soon after.
  ~Children();

  // Runs a script of sh with these arguments. Children are numbered from zero.
  void start(const char* script, std::span<const std::string> arguments, std::string_view input);
  // Of their output and errors. It returns when there are any, or after `patience`. It also sends
  // each a blank line, if that is due, and so must be called often.
  std::vector<Line> read_lines(Nanos patience);

 private:
  struct Child {
    pid_t id = -1;
    FileDescriptor input;
    FileDescriptor output;
    std::string unread;
  };

  std::vector<Child> children_;
  Time last_keepalive_ = Clock::now();
};

}  // namespace crosstalk::launch
