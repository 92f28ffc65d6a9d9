#pragma once

#include <functional>
#include <memory>
#include <span>

#include "core/plan/stream_key.h"
#include "core/runtime/flow_end.h"
#include "etl/engine.h"

// One end of a steady flow over one TCP connection, on either engine. The receiver acknowledges
// each message with one byte.

namespace crosstalk::etl {

using EngineMaker = std::function<std::unique_ptr<Engine>(std::span<const StreamKey> outgoing,
                                                          std::span<const StreamKey> incoming)>;

std::unique_ptr<Workload> make_flow_end(const EngineMaker& make_engine, const SteadyFlow& flow,
                                        const Assignment& assignment);

}  // namespace crosstalk::etl
