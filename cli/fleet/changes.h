#pragma once

#include "api/fields.h"
#include "api/hub.pb.h"
#include "lib/command_line/arguments.h"

namespace allot::cli {

// "workload/web created" for each, and a dry run's nodes; or JSON, as the arguments ask.
void print_changes(const Arguments& arguments, const api::Changes& changes);

}  // namespace allot::cli
