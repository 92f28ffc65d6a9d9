#pragma once

#include <string>
#include <string_view>
#include <utility>

// Keeps the logins and tokens that URLs carry out of everything that crosstalk prints, stores or
// sends to an agent.

namespace crosstalk {

// Text that must not leave this process. It cannot be formatted or written as JSON, and a control
// message carries none of it.
class Secret {
 public:
  Secret() = default;
  explicit Secret(std::string text) : text_(std::move(text)) {}

  const std::string& reveal() const { return text_; }
  bool operator==(const Secret&) const = default;

 private:
  std::string text_;
};

// Takes the place of what is hidden.
inline constexpr std::string_view kHidden = "***";

// The URL without its login, parameters, query and fragment. It need not be valid.
std::string hide_url_secrets(std::string_view url);
// The same for every word of `text` that looks like a URL.
std::string hide_secrets_in(std::string_view text);

}  // namespace crosstalk
