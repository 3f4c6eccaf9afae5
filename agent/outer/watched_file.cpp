#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "agent/outer/figures.h"
#include "agent/outer/source.h"
#include "errors/error.h"
#include "files/files.h"
#include "systemd/folder_watch.h"
#include "text/words.h"
#include "threads/worker.h"

namespace allot {
namespace {

using namespace std::chrono_literals;

// Bounds what a writer can make the agent do.
constexpr Duration kLeastBetweenReads = 50ms;
constexpr Duration kCheckEvery = 750ms;

// Opens one name at a time, so that no part of the path can be a symbolic link.
Descriptor open_regular(const std::string& path) {
  Descriptor place{::open("/", O_PATH | O_CLOEXEC)};
  struct stat entry {};
  for (std::size_t at = 0; at < path.size();) {
    const std::size_t end = std::min(path.find('/', at + 1), path.size());
    const std::string name = path.substr(at + 1, end - at - 1);
    place = Descriptor{::openat(place.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)};
    if (!place || ::fstat(place.get(), &entry) != 0) throw os_failure("cannot open it");
    if (S_ISLNK(entry.st_mode)) {
      throw bad_input("{} is a symbolic link; give the real path", path.substr(0, end));
    }
    at = end;
  }
  if (!S_ISREG(entry.st_mode)) throw bad_input("it is not a regular file");
  Descriptor file{::open(fmt::format("/proc/self/fd/{}", place.get()).c_str(),
                         O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
  if (!file) throw os_failure("cannot open it");
  return file;
}

// Nothing while a writer has the file open.
std::optional<Heard> read_figure(const std::string& path) {
  try {
    const Descriptor file = open_regular(path);
    // The lease also keeps a writer out during the read. Only the owner and root can take one.
    if (::fcntl(file.get(), F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN) return std::nullopt;
    return Heard{parse_figure(read_all(file, "it", kLargestFigure))};
  } catch (const Error& error) {
    return Heard{.reached = error.fault() == Fault::kBadInput,
                 .problem = fmt::format("{}: {}", path, error.what())};
  }
}

// What a path leads to. Empty if it leads nowhere.
struct Target {
  std::tuple<dev_t, ino_t, mode_t, uid_t> file{};
  std::pair<time_t, std::int64_t> changed{};

  bool operator==(const Target& other) const = default;
};

Target target_of(const std::string& path) {
  struct stat entry {};
  if (::lstat(path.c_str(), &entry) != 0) return {};
  return {{entry.st_dev, entry.st_ino, entry.st_mode, entry.st_uid},
          {entry.st_mtim.tv_sec, entry.st_mtim.tv_nsec}};
}

class WatchedFile final : public OuterSource {
 public:
  WatchedFile(EventLoop& loop, std::string path, Hear hear)
      : path_(std::move(path)),
        hear_(std::move(hear)),
        next_read_(loop,
                   [this] {
                     read_at_ = monotonic_now();
                     reader_.submit([this] { read(); }, "read");
                   }),
        next_check_(loop,
                    [this] {
                      next_check_.fire_in(kCheckEvery);
                      reader_.submit([this] { check(); }, "check");
                    }),
        changes_(loop, IN_CLOSE_WRITE | IN_MOVE | IN_DELETE,
                 [this](std::string_view name) {
                   if (!hear_ || (!name.empty() && name != name_of(path_))) return;
                   next_read_.fire_within(
                       std::max(read_at_ + kLeastBetweenReads - monotonic_now(), Duration{}));
                 }),
        mailbox_(loop) {
    next_read_.fire_in({});
    next_check_.fire_in(kCheckEvery);
  }

  bool stop() override {
    hear_ = nullptr;
    next_read_.cancel();
    next_check_.cancel();
    return reader_.is_idle();
  }

 private:
  // Both run on the reader, since the path may lead to a filesystem that hangs.
  void read() {
    read_ = target_of(path_);
    // A file that is mounted into a container tells only of itself.
    watched_ = changes_.add(parent_of(path_));
    if (S_ISREG(std::get<2>(read_->file))) watched_ = changes_.add(path_) || watched_;
    if (const auto heard = read_figure(path_)) {
      mailbox_.post([this, heard] {
        if (hear_) hear_(*heard);
      });
    } else {
      read_.reset();
    }
  }
  // No event tells of a folder on the way that is made or moved, or of a change of mode.
  void check() {
    const Target now = target_of(path_);
    const bool at_rest = std::exchange(checked_, now) == now;
    if (!read_ || (at_rest && (watched_ ? now.file != read_->file : now != *read_))) read();
  }

  std::string path_;
  Hear hear_;
  Instant read_at_;
  Timer next_read_;
  Timer next_check_;
  FolderWatch changes_;
  Mailbox mailbox_;
  // The reader's own.
  std::optional<Target> read_;
  Target checked_;
  bool watched_ = false;
  Worker reader_;
};

}  // namespace

std::unique_ptr<OuterSource> watch_file(EventLoop& loop, const std::string& path, Hear hear) {
  return std::make_unique<WatchedFile>(loop, path, std::move(hear));
}

}  // namespace allot
