#include "analysis/store/plan_json.h"

#include <boost/pfr/tuple_size.hpp>
#include <nlohmann/json.hpp>

#include <utility>

#include "analysis/store/store_checks.h"
#include "core/algorithms/algorithms.h"
#include "core/plan/stored_fields.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "core/util/traits.h"

namespace crosstalk::analysis {
namespace {

using Json = nlohmann::ordered_json;

// The stored name of a workload's WorkloadKind.
constexpr const char* kKindField = "kind";

// Calls `visit` with each entry of the struct's field list; see core/plan/stored_fields.h.
template <typename Struct, typename Visit>
void for_each_field(Struct& value, Visit visit) {
  Struct::fields(value, [&](auto... fields) {
    static_assert(sizeof...(fields) == boost::pfr::tuple_size_v<std::remove_const_t<Struct>>,
                  "list every member of this struct in its function `fields`");
    (visit(fields), ...);
  });
}

template <typename T>
concept JsonScalar = std::is_arithmetic_v<T> || MaybeConst<T, std::string>;

template <typename T>
Json to_stored_json(const T& value);

// Adds the fields of `value` to `object`.
template <typename Struct>
void write_fields(const Struct& value, Json& object) {
  if constexpr (MaybeConst<Struct, WorkloadSpec>) {
    object[kKindField] = name_of(workload_kind_of(value));
    std::visit([&](const auto& spec) { write_fields(spec, object); }, value);
  } else {
    for_each_field(value, [&]<typename Field>(const Field& field) {
      if constexpr (InstanceOf<Field, StoredField>) {
        object[field.name] = to_stored_json(field.member);
      } else if constexpr (InstanceOf<Field, FlattenedField>) {
        write_fields(field.member, object);
      }
    });
  }
}

template <typename T>
Json to_stored_json(const T& value) {
  if constexpr (JsonScalar<T>) {
    return value;
  } else if constexpr (MaybeConst<T, Nanos>) {
    return value.count();
  } else if constexpr (MaybeConst<T, BitRate>) {
    return value.per_second;
  } else if constexpr (std::is_enum_v<T>) {
    return name_of(value);
  } else if constexpr (InstanceOf<T, std::optional>) {
    return value ? to_stored_json(*value) : Json();
  } else if constexpr (InstanceOf<T, std::vector>) {
    Json list = Json::array();
    for (const auto& item : value) {
      list.push_back(to_stored_json(item));
    }
    return list;
  } else {
    Json object;
    write_fields(value, object);
    return object;
  }
}

// Formats a value of the stored plan for an error message.
std::string describe_value(const Json& json) {
  if (json.is_string()) {
    return quote(json.get<std::string>());
  }
  return json.is_structured() ? fmt::format("an {}", json.type_name()) : json.dump();
}

void require_field(bool condition, std::string_view key, const Json& json,
                   std::string_view expected) {
  if (!condition) {
    fail_damaged(
        fmt::format("its plan has {} = {}, which is not {}", key, describe_value(json), expected));
  }
}

template <NamedEnum Enum>
Enum read_enum(std::string_view key, const Json& json) {
  const auto value = enum_named<Enum>(json.is_string() ? json.get<std::string>() : "");
  if (!value) {
    throw Error(
        Problem{fmt::format("the run's plan has {} = {}, which this crosstalk does not know", key,
                            describe_value(json)),
                "upgrade crosstalk if a newer one stored the run; otherwise it is damaged"});
  }
  return *value;
}

// nlohmann::json alone would wrap a number that is out of range, and truncate a fraction.
template <std::integral Number>
Number read_integer(std::string_view key, const Json& json) {
  const bool fits = json.is_number_unsigned() ? std::in_range<Number>(json.get<std::uint64_t>())
                                              : json.is_number_integer() &&
                                                    std::in_range<Number>(json.get<std::int64_t>());
  require_field(fits, key, json, "a whole number in its range");
  return json.get<Number>();
}

// `key` names the value in error messages.
template <typename T>
void read_value(std::string_view key, const Json& json, T& value);

// A member whose field `object` lacks keeps its default.
template <typename Struct>
void read_fields(const Json& object, Struct& value) {
  if constexpr (MaybeConst<Struct, WorkloadSpec>) {
    if (object.contains(kKindField)) {
      value = default_spec_of(read_enum<WorkloadKind>(kKindField, object.at(kKindField)));
    }
    std::visit([&](auto& spec) { read_fields(object, spec); }, value);
  } else {
    for_each_field(value, [&]<typename Field>(const Field& field) {
      if constexpr (InstanceOf<Field, StoredField>) {
        if (object.contains(field.name)) {
          read_value(field.name, object.at(field.name), field.member);
        }
      } else if constexpr (InstanceOf<Field, FlattenedField>) {
        read_fields(object, field.member);
      }
    });
  }
}

template <typename T>
void read_value(std::string_view key, const Json& json, T& value) {
  if constexpr (std::integral<T> && !MaybeConst<T, bool>) {
    value = read_integer<T>(key, json);
  } else if constexpr (JsonScalar<T>) {
    json.get_to(value);
  } else if constexpr (MaybeConst<T, Nanos>) {
    value = Nanos{read_integer<std::int64_t>(key, json)};
  } else if constexpr (MaybeConst<T, BitRate>) {
    json.get_to(value.per_second);
  } else if constexpr (std::is_enum_v<T>) {
    value = read_enum<T>(key, json);
  } else if constexpr (InstanceOf<T, std::optional>) {
    value.reset();
    if (!json.is_null()) {
      read_value(key, json, value.emplace(typename T::value_type{}));
    }
  } else if constexpr (InstanceOf<T, std::vector>) {
    require_field(json.is_array(), key, json, "a list");
    for (const Json& item : json) {
      read_value(key, item, value.emplace_back());
    }
  } else {
    require_field(json.is_object(), key, json, "an object");
    read_fields(json, value);
  }
}

// Formats a value for people, in the unit that its key's suffix names.
std::string setting_text(const std::string& key, const Json& value) {
  if (value.is_string()) {
    return value;
  }
  if (value.is_number() && key.ends_with("_ns")) {
    return format_duration(Nanos{value.get<std::int64_t>()});
  }
  if (value.is_number() && key.ends_with("_bps")) {
    return format_rate({value.get<double>()});
  }
  return value.is_null() ? "" : value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// Lists are left out, except for `checks` and `avoid`. The name and the ceiling are not settings.
void add_settings(const std::string& prefix, const Json& json, std::vector<NamedText>& settings) {
  for (const auto& [key, value] : json.items()) {
    if (value.is_object()) {
      add_settings(prefix + key + ".", value, settings);
    } else if (key == "checks" || key == "avoid" ||
               (!value.is_array() && key != "name" && key != "ceiling_bps")) {
      const bool has_unit = key.ends_with("_ns") || key.ends_with("_bps");
      settings.push_back({prefix + key.substr(0, has_unit ? key.rfind('_') : key.size()),
                          setting_text(key, value)});
    }
  }
}

}  // namespace

std::vector<NamedText> settings_of(const Plan& plan) {
  std::vector<NamedText> settings;
  add_settings("", to_stored_json(plan), settings);
  for (const WorkloadPlan& workload : plan.workloads) {
    add_settings(workload.name + ".", to_stored_json(workload), settings);
    settings.push_back({workload.name + ".carrier", transport_kind_name(workload)});
  }
  return settings;
}

std::string plan_to_json(const Plan& plan) {
  Json json = to_stored_json(plan);
  // A job's bytes and the phases are listed only for outside readers, and are not read back.
  for (std::size_t index = 0; index < plan.workloads.size(); ++index) {
    if (const WorkloadPlan& workload = plan.workloads[index]; workload.job() != nullptr) {
      json["workloads"][index]["bytes_per_nic"] = workload.collective()->size;
    }
  }
  for (const Phase& phase : phases_of(plan)) {
    json["phases"].push_back({{"round", phase.round + 1}, {"name", phase_name(plan, phase)}});
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace);
}

Plan plan_from_json(std::string_view text) {
  try {
    Plan plan;
    read_value("plan", Json::parse(text), plan);
    for (const WorkloadPlan& workload : plan.workloads) {
      if (const CollectiveSpec* spec = workload.collective()) {
        collectives::algorithm_of(*spec);  // Throws if the algorithm is unknown.
      }
    }
    return plan;
  } catch (const Json::exception& error) {
    fail_damaged(fmt::format("its plan cannot be read ({})", printable(error.what())));
  }
}

}  // namespace crosstalk::analysis
