#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>
#include <vector>

#include "core/util/error.h"

// An Endpoint holds what a rank's peers need to connect to it, such as addresses and keys. Each
// transport packs its own records into one, and the control plane forwards it without reading it.

namespace crosstalk {

using Endpoint = std::vector<std::uint8_t>;

static_assert(std::endian::native == std::endian::little,
              "endpoints, credits and greetings travel in the host's byte order");

template <typename Record>
  requires std::has_unique_object_representations_v<Record>
Endpoint pack_endpoint(std::span<const Record> records) {
  const auto* first = reinterpret_cast<const std::uint8_t*>(records.data());
  return {first, first + records.size_bytes()};
}

template <typename Record>
  requires std::has_unique_object_representations_v<Record>
std::vector<Record> unpack_endpoint(const Endpoint& endpoint) {
  if (endpoint.empty() || endpoint.size() % sizeof(Record) != 0) {
    fail("a peer's address is malformed; run the same crosstalk version on every host");
  }
  std::vector<Record> records(endpoint.size() / sizeof(Record));
  std::memcpy(records.data(), endpoint.data(), endpoint.size());
  return records;
}

}  // namespace crosstalk
