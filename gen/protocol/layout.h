#pragma once

#include <boost/mp11/algorithm.hpp>
#include <boost/pfr/core.hpp>
#include <fmt/core.h>

#include <string>
#include <variant>
#include <vector>

#include "core/util/clock.h"
#include "core/util/secret.h"
#include "core/util/traits.h"

// Describes how a type travels in a control message: the types of its fields, in order. Names play
// no part, because they are not sent. protocol_version() is a hash of this description, so two
// programs whose messages differ refuse each other instead of misreading each other.

namespace crosstalk::protocol {

// GCC and Clang both print an enum's value as a cast, such as "(Colour)40", if it has no name.
template <auto Value>
bool is_enumerator() {
  return std::string_view(__PRETTY_FUNCTION__).find("Value = (") == std::string_view::npos;
}

// Counts the enumerators with values below 64.
template <typename Enum>
int enumerator_count() {
  int count = 0;
  boost::mp11::mp_for_each<boost::mp11::mp_iota_c<64>>(
      [&](auto index) { count += is_enumerator<static_cast<Enum>(index())>() ? 1 : 0; });
  return count;
}

template <typename T>
std::string layout_of();

template <typename... Types>
std::string layout_of_alternatives(const std::variant<Types...>* /*variant*/) {
  std::string layout;
  ((layout += layout_of<Types>(), layout += '|'), ...);
  return layout;
}

template <typename T, std::size_t... Index>
std::string layout_of_fields(std::index_sequence<Index...> /*fields*/) {
  std::string layout;
  ((layout += layout_of<boost::pfr::tuple_element_t<Index, T>>(), layout += ','), ...);
  return layout;
}

template <typename T>
std::string layout_of() {
  if constexpr (std::is_enum_v<T>) {
    return fmt::format("enum{}", enumerator_count<T>());
  } else if constexpr (MaybeConst<T, bool>) {
    return "bool";
  } else if constexpr (std::is_floating_point_v<T>) {
    return "real";
  } else if constexpr (std::is_integral_v<T>) {
    return fmt::format("{}{}", std::is_signed_v<T> ? "int" : "uint", 8 * sizeof(T));
  } else if constexpr (MaybeConst<T, std::string>) {
    return "text";
  } else if constexpr (MaybeConst<T, Secret>) {
    return "nothing";
  } else if constexpr (MaybeConst<T, Nanos>) {
    return "nanos";
  } else if constexpr (InstanceOf<T, std::optional>) {
    return fmt::format("{}?", layout_of<typename T::value_type>());
  } else if constexpr (InstanceOf<T, std::vector>) {
    return fmt::format("[{}]", layout_of<typename T::value_type>());
  } else if constexpr (InstanceOf<T, std::variant>) {
    return fmt::format("<{}>", layout_of_alternatives(static_cast<const T*>(nullptr)));
  } else if constexpr (std::is_empty_v<T>) {
    return "{}";
  } else {
    return fmt::format(
        "{{{}}}", layout_of_fields<T>(std::make_index_sequence<boost::pfr::tuple_size_v<T>>()));
  }
}

// A CRC-32 of the layout and of a revision number.
std::uint32_t version_of_layout(std::string_view layout, std::uint32_t revision);

}  // namespace crosstalk::protocol
