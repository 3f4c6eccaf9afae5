#pragma once

#include "api/hub.pb.h"
#include "settings/command_line.h"

namespace allot {

// "workload/web created" for each, and a dry run's nodes; or JSON, as the arguments ask.
void print_changes(const Arguments& arguments, const v1::Changes& changes);

}  // namespace allot
