#pragma once

// The worker: the process that an agent starts for each run, and that carries out the controller's
// commands (see gen/protocol/messages.h).

namespace crosstalk::agent {

// The hidden command with which an agent starts itself as a worker, and the socket between them.
inline constexpr const char* kWorkerCommand = "worker";
inline constexpr int kWorkerSocket = 3;

// Carries out one run's commands, until its agent hangs up. It alone touches DPDK and verbs
// objects: DPDK starts once per process and may abort, and the agent must outlive that.
void run_worker();

}  // namespace crosstalk::agent
