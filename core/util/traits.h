#pragma once

#include <concepts>
#include <type_traits>

namespace crosstalk {

// `T` is `Plain`, const or not.
template <typename T, typename Plain>
concept Is = std::same_as<std::remove_const_t<T>, Plain>;

template <typename T, template <typename...> class Template>
inline constexpr bool kIsInstance = false;
template <template <typename...> class Template, typename... Arguments>
inline constexpr bool kIsInstance<Template<Arguments...>, Template> = true;

template <typename T, template <typename...> class Template>
concept InstanceOf = kIsInstance<T, Template>;

// Combines lambdas into one visitor for std::visit.
template <typename... Lambdas>
struct Overloaded : Lambdas... {
  using Lambdas::operator()...;
};
template <typename... Lambdas>
Overloaded(Lambdas...) -> Overloaded<Lambdas...>;

}  // namespace crosstalk
