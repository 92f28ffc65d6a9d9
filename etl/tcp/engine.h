#pragma once

#include <memory>

#include "etl/engine.h"
#include "etl/pattern.h"
#include "etl/tcp/device.h"

namespace crosstalk::etl::tcp {

class Stack;

// A stack for each of a port's queues, in order. The devices must outlive them.
std::vector<std::shared_ptr<Stack>> make_stacks(std::span<Device* const> queues);

// A shuffle's connections on our own TCP. Engines that share a stack must share a thread.
std::unique_ptr<Engine> make_engine(std::shared_ptr<Stack> stack, const Assignment& assignment,
                                    const Pattern& pattern);

}  // namespace crosstalk::etl::tcp
