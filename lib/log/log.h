#pragma once

#include <map>

#include "lib/command_line/arguments.h"

namespace allot {

// The numbers are syslog's priorities.
enum class Severity { kError = 3, kWarning = 4, kInfo = 6, kDebug = 7 };

// Journal fields, with names in capitals such as ALLOT_UNIT. `journalctl NAME=value` selects them.
using LogFields = std::map<std::string, std::string>;

Flag log_level_flag();
// Applies --log-level, and sets how many lines may wait to be written. Call it before any logging.
void configure_logging(const Arguments& arguments, std::size_t queue_size);

// Writes to the journal if stderr leads there, and otherwise to stderr. Any thread may call it,
// and it never waits: if the reader is stuck and the queue is full, the oldest line is dropped.
void log(Severity severity, std::string_view message, const LogFields& fields = {});
// How many lines have been dropped since the program started.
std::size_t dropped_log_lines();

}  // namespace allot
