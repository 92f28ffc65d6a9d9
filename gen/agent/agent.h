#pragma once

#include "gen/agent/options.h"

// `crosstalk agent`: the long-lived process on each host. It accepts a controller's connection, and
// starts a worker process (worker.h) to carry out the run.

namespace crosstalk::agent {

// Serves one controller at a time, each with a new worker, until SIGINT, SIGTERM or SIGHUP.
void serve(const Options& options);

// Sends the log to standard error.
void start_logging();

}  // namespace crosstalk::agent
