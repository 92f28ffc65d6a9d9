#pragma once

#include <memory>

#include "etl/engine.h"
#include "etl/pattern.h"

namespace crosstalk::etl::kernel {

// Creates a shuffle engine that uses the kernel's TCP through ordinary sockets.
std::unique_ptr<Engine> make_engine(const Assignment& assignment, const Pattern& pattern);

}  // namespace crosstalk::etl::kernel
