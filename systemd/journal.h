#pragma once

#include <map>
#include <string>

namespace allot {

// syslog's priorities.
enum class Severity { kError = 3, kWarning = 4, kInfo = 6 };

// Names in capitals, such as ALLOT_UNIT, which `journalctl NAME=value` can select.
using LogFields = std::map<std::string, std::string>;

// Writes to the journal if that is where stderr leads, otherwise to stderr. Any thread may call it,
// and it never waits: while the reader is stuck, lines past a small backlog are dropped.
void log(Severity severity, std::string message, LogFields fields = {});

// Tells the service manager, if there is one: "READY=1", "STATUS=...".
void notify_manager(const std::string& state);

}  // namespace allot
