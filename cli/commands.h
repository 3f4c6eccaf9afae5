#pragma once

#include "settings/command_line.h"

namespace allot {

// A new command is one function and one row in main.cpp.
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

}  // namespace allot
