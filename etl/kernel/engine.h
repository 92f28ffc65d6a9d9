#pragma once

#include <memory>

#include "etl/engine.h"
#include "etl/pattern.h"

namespace crosstalk::etl::kernel {

// The host's own TCP.
std::unique_ptr<Engine> make_engine(const Assignment& assignment, const Pattern& pattern);

}  // namespace crosstalk::etl::kernel
