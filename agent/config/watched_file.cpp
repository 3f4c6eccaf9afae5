#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "agent/config/outer_source.h"
#include "api/mesos_resources.h"
#include "lib/event/folder_watch.h"
#include "lib/files/files.h"
#include "lib/text/strings.h"

namespace allot::agent {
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
std::optional<SourceReading> read_figure(const std::string& path) {
  try {
    const Descriptor file = open_regular(path);
    // The lease also keeps a writer out during the read. Only the owner and root can take one.
    if (::fcntl(file.get(), F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN) return std::nullopt;
    return SourceReading{std::nullopt, api::parse_allocatable_file(
                                           read_all(file, "it", api::kLargestAllocatableFile))};
  } catch (const Error& error) {
    return SourceReading{Error{error.kind(), fmt::format("{}: {}", path, error.what())}, {}};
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
  WatchedFile(EventLoop& loop, std::string path, OnReading hear)
      : path_(std::move(path)),
        on_reading_(std::move(hear)),
        next_read_(loop,
                   [this, &loop] {
                     read_at_ = loop.now();
                     reader_.run([this] { read(); }, nullptr, "read");
                   }),
        next_check_(loop,
                    [this] {
                      next_check_.fire_in(kCheckEvery);
                      reader_.run([this] { check(); }, nullptr, "check");
                    }),
        changes_(loop, IN_CLOSE_WRITE | IN_MOVE | IN_DELETE,
                 [this, &loop](std::string_view name) {
                   if (!on_reading_ || (!name.empty() && name != name_of(path_))) return;
                   next_read_.fire_within(
                       std::max(read_at_ + kLeastBetweenReads - loop.now(), Duration{}));
                 }),
        guard_(loop),
        reader_(loop) {
    next_read_.fire_in({});
    next_check_.fire_in(kCheckEvery);
  }

  bool stop() override {
    on_reading_ = nullptr;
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
    if (const auto reading = read_figure(path_)) {
      guard_.post([this, reading] {
        if (on_reading_) on_reading_(reading->error, reading->figure);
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
  OnReading on_reading_;
  Instant read_at_;
  Timer next_read_;
  Timer next_check_;
  FolderWatch changes_;
  CallbackGuard guard_;
  // The reader's own.
  std::optional<Target> read_;
  Target checked_;
  bool watched_ = false;
  BackgroundThread reader_;
};

}  // namespace

std::unique_ptr<OuterSource> watch_file(EventLoop& loop, const std::string& path, OnReading hear) {
  return std::make_unique<WatchedFile>(loop, path, std::move(hear));
}

}  // namespace allot::agent
