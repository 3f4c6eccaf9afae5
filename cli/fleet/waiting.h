#pragma once

#include <functional>

#include "lib/command_line/arguments.h"
#include "lib/text/duration.h"

namespace allot::cli {

Flag timeout_flag();
Duration timeout_of(const Arguments& arguments);

// Asks `what_is_left` until it says "", and shows each new answer. Fails when the time is up.
void wait_until_done(Duration timeout, const std::function<std::string()>& what_is_left);

}  // namespace allot::cli
