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

// The text that replaces a secret.
inline constexpr std::string_view kHidden = "***";

// Returns the URL with its login, parameters, query and fragment hidden. The URL may be invalid.
std::string hide_url_secrets(std::string_view url);
// Applies hide_url_secrets() to every word of `text` that looks like a URL.
std::string hide_secrets_in(std::string_view text);

}  // namespace crosstalk
