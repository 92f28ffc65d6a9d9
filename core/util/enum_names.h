#pragma once

#include <boost/describe/enum.hpp>
#include <boost/describe/enumerators.hpp>

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

// Enumerations whose values have names in scenarios, JSON or stored runs. Declare one with
//
//   CROSSTALK_NAMED_ENUM(Congestion, cubic, dctcp)
//
// and each enumerator's own name is the one that users see, so it must not change after a release.

#define CROSSTALK_NAMED_ENUM(Enum, ...) \
  BOOST_DEFINE_FIXED_ENUM_CLASS(Enum, std::uint8_t, __VA_ARGS__)

namespace crosstalk {

template <typename Enum>
concept NamedEnum = boost::describe::has_describe_enumerators<Enum>::value;

// The names of all enumerators, indexed by their values.
template <NamedEnum Enum>
inline constexpr auto kEnumNames =
    []<template <typename...> class List, typename... Enumerators>(List<Enumerators...>) {
      return std::array{std::string_view(Enumerators::name)...};
    }(boost::describe::describe_enumerators<Enum>{});

template <NamedEnum Enum>
constexpr std::string_view name_of(Enum value) {
  return kEnumNames<Enum>.at(static_cast<std::size_t>(value));
}

template <NamedEnum Enum>
constexpr std::optional<Enum> enum_named(std::string_view name) {
  for (std::size_t index = 0; index < kEnumNames<Enum>.size(); ++index) {
    if (kEnumNames<Enum>[index] == name) {
      return static_cast<Enum>(index);
    }
  }
  return std::nullopt;
}

}  // namespace crosstalk
