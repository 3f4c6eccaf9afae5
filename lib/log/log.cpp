#include "lib/log/log.h"

#include <spdlog/async.h>
#include <spdlog/sinks/base_sink.h>
#include <sys/stat.h>
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "lib/errors/error.h"

namespace allot {
namespace {

using Level = spdlog::level::level_enum;

// spdlog carries one string for each line. Here that string holds the journal's fields, each as
// NAME=value and a NUL, and then MESSAGE= and the text, which may hold any byte.
constexpr std::string_view kMessageField = "MESSAGE=";

Level least_level = Level::info;
std::size_t most_queued = 512;

bool stderr_is_journal() {
  const char* stream = std::getenv("JOURNAL_STREAM");
  struct stat file {};
  return stream != nullptr && ::fstat(STDERR_FILENO, &file) == 0 &&
         fmt::format("{}:{}", file.st_dev, file.st_ino) == stream;
}

// Runs on spdlog's one thread. spdlog's own journal sink cannot carry extra fields.
class JournalSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
  void sink_it_(const spdlog::details::log_msg& line) override {
    std::string_view rest{line.payload.data(), line.payload.size()};
    std::vector<iovec> fields;
    for (; !rest.starts_with(kMessageField); rest.remove_prefix(fields.back().iov_len + 1)) {
      fields.push_back({const_cast<char*>(rest.data()), rest.find('\0')});
    }
    fields.push_back({const_cast<char*>(rest.data()), rest.size()});
    if (stderr_is_journal()) {
      sd_journal_sendv(fields.data(), static_cast<int>(fields.size()));
    } else {
      const char* prefix = line.level == Level::err    ? "error: "
                           : line.level == Level::warn ? "warning: "
                                                       : "";
      std::fputs(fmt::format("{}{}\n", prefix, rest.substr(kMessageField.size())).c_str(), stderr);
    }
  }
  void flush_() override {}
};

// Its thread starts with the first line, so a program can block signals or fork before that.
const std::shared_ptr<spdlog::details::thread_pool>& queue() {
  static const auto pool = std::make_shared<spdlog::details::thread_pool>(most_queued, 1);
  return pool;
}

}  // namespace

Flag log_level_flag() {
  return {"log-level", "info", "how much to log: error, warning, info or debug"};
}

void configure_logging(const Arguments& arguments, std::size_t queue_size) {
  const std::string name = arguments.last("log-level").value_or("info");
  least_level = spdlog::level::from_str(name);
  if (least_level < Level::debug || least_level > Level::err) {
    throw bad_input("--log-level: {} is not error, warning, info or debug", quote(name));
  }
  most_queued = queue_size;
}

void log(Severity severity, std::string_view message, const LogFields& fields) {
  const Level level = severity == Severity::kError     ? Level::err
                      : severity == Severity::kWarning ? Level::warn
                      : severity == Severity::kInfo    ? Level::info
                                                       : Level::debug;
  if (level < least_level) return;
  static const auto logger = [] {
    auto made =
        std::make_shared<spdlog::async_logger>("", std::make_shared<JournalSink>(), queue(),
                                               spdlog::async_overflow_policy::overrun_oldest);
    made->set_level(least_level);
    return made;
  }();
  std::string text = fmt::format("PRIORITY={}", static_cast<int>(severity)) + '\0';
  for (const auto& [name, value] : fields) text += fmt::format("{}={}", name, value.c_str()) + '\0';
  logger->log(level, text.append(kMessageField).append(message));
}

std::size_t dropped_log_lines() { return queue()->overrun_counter(); }

}  // namespace allot
