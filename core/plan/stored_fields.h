#pragma once

// How the structs of a plan are stored in run.db. Each struct lists all of its members in a static
// function `fields`, which analysis/store/plan_json.cc uses for both writing and reading:
//
//   static void fields(auto& self, auto visit) {
//     visit(stored("every_ns", self.every), flattened(self.labels), not_stored(self.request_url));
//   }
//
// A list that lacks a member fails to compile. A stored name must not change after a release. The
// name of a time ends in _ns, and the name of a rate in _bps.

namespace crosstalk {

template <typename Member>
struct StoredField {
  const char* name;
  Member& member;
};

template <typename Member>
struct FlattenedField {
  Member& member;
};

struct UnstoredField {};

template <typename Member>
StoredField<Member> stored(const char* name, Member& member) {
  return {name, member};
}

// The member's own fields are stored directly in the enclosing JSON object.
template <typename Member>
FlattenedField<Member> flattened(Member& member) {
  return {member};
}

template <typename Member>
UnstoredField not_stored(const Member& /*member*/) {
  return {};
}

}  // namespace crosstalk
