#pragma once

#include <concepts>
#include <type_traits>

// Small concepts and helpers for generic code.

namespace crosstalk {

// Satisfied if `T` is `Plain` or `const Plain`.
template <typename T, typename Plain>
concept MaybeConst = std::same_as<std::remove_const_t<T>, Plain>;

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
