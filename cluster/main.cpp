#include <sys/resource.h>
#include <systemd/sd-daemon.h>

#include <csignal>

#include "cluster/server/hub.h"
#include "cluster/store/backup.h"
#include "lib/command_line/program.h"
#include "lib/files/files.h"
#include "lib/log/log.h"

namespace allot::cluster {
namespace {

// A hub that is waiting for etcd has started all the same.
constexpr Duration kLongestStart = std::chrono::seconds{20};

// One `allot apply` logs a line for each document, all at once.
constexpr std::size_t kLogQueueSize = 4096;

std::unique_ptr<Store> open_store(const HubOptions& options) {
  return options.etcd ? open_etcd_store(*options.etcd) : open_sqlite_store(options.data_dir);
}

void copy_state(const Arguments& arguments, const HubOptions& options) {
  const std::vector<std::string>& words = arguments.operands();
  if (words.size() != 2 || (words[0] != "backup" && words[0] != "restore")) {
    throw bad_input("write 'backup FILE' or 'restore FILE', or only flags to run a hub");
  }
  if (words[0] == "restore") {
    if (!options.etcd) make_folder(options.data_dir, 0700);
    restore(*open_store(options), words[1],
            arguments.has("force") ? IfNotEmpty::kReplace : IfNotEmpty::kRefuse);
  } else if (!options.etcd && !path_exists(options.data_dir + "/hub.db")) {
    throw failure("there is no state in {}; check --data-dir, or repeat it with sudo",
                  options.data_dir);
  } else {
    back_up(*open_store(options), words[1]);
  }
}

void prepare_process() {
  block_signals({SIGTERM, SIGINT, SIGPIPE});
  // Each node is a connection.
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
}

int run(const std::vector<std::string>& words) {
  const Arguments arguments{hub_syntax(), words};
  if (print_help_or_version(hub_syntax(), arguments)) return 0;
  configure_logging(arguments, kLogQueueSize);
  const HubOptions options = read_hub_options(arguments);
  if (!arguments.operands().empty()) {
    copy_state(arguments, options);
    return 0;
  }
  prepare_process();
  make_folder(options.data_dir, 0700);
  EventLoop loop;
  Hub hub{loop, options, open_store(options)};
  bool stopping = false;
  const EventSource terminate{loop, SIGTERM, [&] { stopping = true; }};
  const EventSource interrupt{loop, SIGINT, [&] { stopping = true; }};

  loop.run_until([&] { return stopping || hub.fatal() || hub.is_serving(); }, kLongestStart);
  if (!hub.fatal()) sd_notify(0, "READY=1");
  loop.run_until([&] { return stopping || hub.fatal(); });
  if (hub.fatal()) throw Error{*hub.fatal()};
  return 0;
}

}  // namespace
}  // namespace allot::cluster

int main(int count, char** words) {
  return allot::run_program("allot-hub", count, words, allot::cluster::run);
}
