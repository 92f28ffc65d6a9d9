#include "gen/import/record.h"

#include <array>

#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::records {

void require_few_entries(std::size_t count, std::string_view what) {
  if (count > kMaxEntries) {
    fail("it has more {} than the limit of {}; import a shorter part of the job, or fewer ranks",
         what, kMaxEntries);
  }
}

OperationTotals& OperationCounter::of(const std::string& communicator, std::uint64_t member) {
  require_few_entries(by_member_.size(), "members of communicators");
  return by_member_[{communicator, member}];
}

// The member with the most calls of a collective has missed the fewest.
OperationTotals OperationCounter::totals() const {
  OperationTotals all;
  std::map<std::pair<std::string_view, Op>, Total> collectives;
  std::map<std::string_view, std::uint64_t> others;
  for (const auto& [key, own] : by_member_) {
    all.receives += own.receives;
    others[key.first] = std::max(others[key.first], own.others);
    for (const auto& [op, total] : own.by_op) {
      Total& known = collectives[{key.first, op}];
      if (op == Op::sendrecv) {
        known += total;
      } else if (total.count > known.count) {
        known = total;
      }
    }
  }
  for (const auto& [key, total] : collectives) {
    all.by_op[key.second] += total;
  }
  for (const auto& [communicator, count] : others) {
    all.others += count;
  }
  return all;
}

CallType call_type_named(std::string_view name) {
  // An earlier name takes precedence over a later one that it contains.
  constexpr auto kTypes = std::to_array<std::pair<std::string_view, CallType>>({
      {"allreduce", {CallKind::operation, Op::all_reduce}},
      {"allgather", {CallKind::operation, Op::all_gather}},
      {"reducescatter", {CallKind::operation, Op::reduce_scatter}},
      {"alltoall", {CallKind::operation, Op::alltoall}},
      {"broadcast", {CallKind::operation, Op::broadcast}},
      {"send", {CallKind::operation, Op::sendrecv}},
      {"recv", {CallKind::receive}},
      {"reduce", {CallKind::other}},
      {"gather", {CallKind::other}},
      {"scatter", {CallKind::other}},
  });
  std::string plain = lowercase(name);
  std::erase(plain, '_');
  for (const auto& [part, type] : kTypes) {
    if (plain.find(part) != std::string::npos) {
      return type;
    }
  }
  return {};
}

void count_call(CallType type, Bytes size, OperationTotals& totals) {
  if (type.kind == CallKind::operation) {
    totals.by_op[type.op] += {1, size};
  } else if (type.kind == CallKind::receive) {
    totals.receives += {1, size};
  } else if (type.kind == CallKind::other) {
    ++totals.others;
  }
}

}  // namespace crosstalk::records
