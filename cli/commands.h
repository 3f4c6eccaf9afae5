#pragma once

#include "lib/command_line/arguments.h"

namespace allot::cli {

// A subcommand of `allot`. To add one, declare its function here and list it in main.cpp.
struct Command {
  Syntax syntax;
  int (*run)(const Arguments&);
};

Command explain_command();
Command status_command();
Command run_command();
Command ps_command();
Command stop_command();
Command events_command();
Command set_command();
Command unset_command();
Command doctor_command();
Command recommend_command();
Command reset_command();
Command join_command();
Command leave_command();

Command token_command();
Command context_command();
Command apply_command();
Command get_command();
Command describe_command();
Command delete_command();
Command scale_command();
Command cordon_command();
Command uncordon_command();
Command drain_command();
Command label_command();
Command rebalance_command();
Command plan_command();

}  // namespace allot::cli
