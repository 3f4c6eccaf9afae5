#include "systemd/journal.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#include "threads/worker.h"

namespace allot {
namespace {

constexpr std::size_t kLongestBacklog = 512;

bool stderr_is_journal() {
  const char* stream = std::getenv("JOURNAL_STREAM");
  struct stat file {};
  return stream != nullptr && ::fstat(STDERR_FILENO, &file) == 0 &&
         fmt::format("{}:{}", file.st_dev, file.st_ino) == stream;
}

void write_line(Severity severity, const std::string& message, const LogFields& fields) {
  if (!stderr_is_journal()) {
    const char* prefix = severity == Severity::kInfo      ? ""
                         : severity == Severity::kWarning ? "warning: "
                                                          : "error: ";
    std::fputs(fmt::format("{}{}\n", prefix, message).c_str(), stderr);
    return;
  }
  std::vector<std::string> entries{"MESSAGE=" + message,
                                   fmt::format("PRIORITY={}", static_cast<int>(severity))};
  for (const auto& [name, value] : fields) entries.push_back(fmt::format("{}={}", name, value));
  std::vector<iovec> pieces;
  pieces.reserve(entries.size());
  for (std::string& entry : entries) pieces.push_back({entry.data(), entry.size()});
  sd_journal_sendv(pieces.data(), static_cast<int>(pieces.size()));
}

Worker& writer() {
  static Worker worker;
  return worker;
}

}  // namespace

void log(Severity severity, std::string message, LogFields fields) {
  if (writer().backlog() >= kLongestBacklog) return;
  writer().submit([severity, message = std::move(message), fields = std::move(fields)] {
    write_line(severity, message, fields);
  });
}

void notify_manager(const std::string& state) { sd_notify(0, state.c_str()); }

}  // namespace allot
