#pragma once

#include "collectives/reduce.h"

// The arithmetic of reduce.h for the datatypes of one byte, through tables.

namespace crosstalk::collectives {

void add_bytes(Datatype type, Elements left, Elements right, std::span<std::byte> out);
std::int64_t count_fractional_bytes(Datatype type, Elements elements);
void encode_bytes(Datatype type, std::span<const std::int32_t> numbers, std::span<std::byte> out);

}  // namespace crosstalk::collectives
