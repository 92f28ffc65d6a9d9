#pragma once

#include <sys/types.h>

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/util/clock.h"
#include "core/util/file_descriptor.h"
#include "core/util/owned.h"
#include "gen/launch/tunnel.h"

// The ssh, kubectl or srun processes through which agents are launched, and the lines that they
// print.

namespace crosstalk::launch {

// Child processes, each with pipes for its standard streams. Each has a session of its
// own, so that Ctrl-C does not reach it. Their input closes when this process ends, however it
// ends.
class Children : NonMovable {
 public:
  struct Line {
    std::size_t child = 0;
    std::string text;
    bool is_error = false;  // It came from standard error.
    bool is_end = false;    // The child has closed both of its outputs.
  };

  // Closes their input, and kills those that have not ended soon after.
  ~Children();

  // Runs a shell script with these arguments, and writes `input` to it. Returns the child's number.
  std::size_t start(const char* script, std::span<const std::string> arguments,
                    std::string_view input);
  // Returns the lines that the children have printed, waiting at most `timeout` for some. It also
  // sends each child a blank line as a keepalive when one is due, so it must be called often.
  std::vector<Line> read_lines(Nanos timeout);
  // Makes the child's standard input and output a tunnel, which read_lines() then serves. Returns
  // its loopback port.
  std::uint16_t open_tunnel(std::size_t child);

 private:
  struct Output {
    FileDescriptor pipe;
    std::string unread;
  };
  struct Child {
    pid_t id = -1;
    FileDescriptor input;
    std::array<Output, 2> outputs;  // Standard output, and standard error.
    std::optional<Tunnel> tunnel;
  };

  void send_keepalives();
  void read_output(std::size_t number, bool is_error, std::vector<Line>& lines);

  std::vector<Child> children_;
  Time last_keepalive_ = Clock::now();
};

// Runs a shell command, and returns its standard output, with each line trimmed. If it fails or is
// late, this throws an Error that calls it `title`.
std::string output_of(const char* script, std::span<const std::string> arguments,
                      std::string_view title, Nanos timeout);

}  // namespace crosstalk::launch
