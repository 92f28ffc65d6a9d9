#pragma once

#include <string>
#include <string_view>

#include "core/util/clock.h"

// Runs a shell command that the user typed, such as a playbook that configures the switches.

namespace crosstalk::controller {

enum class OnInterrupt : std::uint8_t { stop, finish };

// The command has no terminal and no input, and its output goes to standard error. Unless it
// succeeds within `timeout`, this ends its whole process group, and throws an Error that calls it
// `title`. With OnInterrupt::stop, an interrupt does the same, and throws Interrupted.
void run_user_command(std::string_view title, const std::string& command, Nanos timeout,
                      OnInterrupt on_interrupt);

}  // namespace crosstalk::controller
