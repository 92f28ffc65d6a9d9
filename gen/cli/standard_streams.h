#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/util/owned.h"

// Makes std::cout and std::cerr safe to use while load is running.
//
// A write to a paused terminal or a full pipe blocks for as long as the reader likes. So the text
// is queued, and a background thread writes it. An agent or controller that logs, or draws its
// progress, therefore goes on obeying orders, deadlines and signals.
//
// Standard error never makes its caller wait: if too much is queued, the older text is dropped.
// Standard output holds results, so none is dropped, and a failed write is reported.

namespace crosstalk::cli {

// main() holds one, for as long as a command runs.
class StandardStreams : NonMovable {
 public:
  StandardStreams();
  // Waits for standard error to be written.
  ~StandardStreams();

  // Waits for standard output to be written, and returns the cause if some of it was not. After an
  // interrupt, both waits give up on a reader that has stalled.
  std::optional<std::string> finish_output();

 private:
  struct Buffers;
  std::unique_ptr<Buffers> buffers_;
};

}  // namespace crosstalk::cli
