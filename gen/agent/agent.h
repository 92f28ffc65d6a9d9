#pragma once

#include "gen/agent/options.h"

namespace crosstalk::agent {

// Serves one controller at a time, each with a new worker, until SIGINT, SIGTERM or SIGHUP.
void serve(const Options& options);

// Sends the log to standard error.
void start_logging();

}  // namespace crosstalk::agent
