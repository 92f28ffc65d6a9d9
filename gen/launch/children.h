#pragma once

#include <sys/types.h>

#include <span>
#include <string>
#include <vector>

#include "core/util/clock.h"
#include "core/util/file_descriptor.h"
#include "core/util/owned.h"

// The ssh or srun processes through which agents are launched, and the lines that they print.

namespace crosstalk::launch {

// Child processes, each with a pipe for its input and one for its output. Each has a session of its
// own, so that Ctrl-C does not reach it. Their input closes when this process ends, however it
// ends.
class Children : NonMovable {
 public:
  struct Line {
    std::size_t child = 0;
    std::string text;
    bool is_end = false;  // The child's output has closed.
  };

  // Closes their input, and kills those that have not ended soon after.
  ~Children();

  // Runs a shell script with these arguments, and writes `input` to it. Children are numbered from
  // zero.
  void start(const char* script, std::span<const std::string> arguments, std::string_view input);
  // Returns the lines that the children have printed, waiting at most `timeout` for some. It also
  // sends each child a blank line as a keepalive when one is due, so it must be called often.
  std::vector<Line> read_lines(Nanos timeout);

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
