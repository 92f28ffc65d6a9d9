#pragma once

#include <memory>

#include "core/plan/stream_key.h"
#include "etl/engine.h"
#include "etl/tcp/device.h"

// Runs a shuffle over our own TCP stack. stack.h describes the stack's parts.

namespace crosstalk::etl::tcp {

class Stack;

// Creates one stack for each of a port's queues, in order. The devices must outlive the stacks.
std::vector<std::shared_ptr<Stack>> make_stacks(std::span<Device* const> queues);

// Engines that share a stack must be polled by the same thread.
std::unique_ptr<Engine> make_engine(std::shared_ptr<Stack> stack, const Assignment& assignment,
                                    std::span<const StreamKey> outgoing,
                                    std::span<const StreamKey> incoming);

}  // namespace crosstalk::etl::tcp
