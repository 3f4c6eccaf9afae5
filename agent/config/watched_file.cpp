#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "agent/config/outer_source.h"
#include "api/mesos_resources.h"
#include "lib/event/folder_watch.h"
#include "lib/files/files.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;

// Limits the work that a program can cause by rewriting the file in a loop.
constexpr Duration kLeastBetweenReads = 50ms;
constexpr Duration kCheckEvery = 750ms;

// Opens a regular file one path component at a time, so that none can be a symbolic link.
Descriptor open_regular(const std::string& path) {
  Descriptor current{::open("/", O_PATH | O_CLOEXEC)};
  struct stat entry {};
  for (std::size_t at = 0; at < path.size();) {
    const std::size_t end = std::min(path.find('/', at + 1), path.size());
    const std::string name = path.substr(at + 1, end - at - 1);
    current = Descriptor{::openat(current.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)};
    if (!current || ::fstat(current.get(), &entry) != 0) throw os_failure("cannot open it");
    if (S_ISLNK(entry.st_mode)) {
      throw bad_input("{} is a symbolic link; give the real path", path.substr(0, end));
    }
    at = end;
  }
  if (!S_ISREG(entry.st_mode)) throw bad_input("it is not a regular file");
  Descriptor file{::open(fmt::format("/proc/self/fd/{}", current.get()).c_str(),
                         O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
  if (!file) throw os_failure("cannot open it");
  return file;
}

// Returns nothing while a writer has the file open, since the content may be incomplete.
std::optional<SourceReading> read_allocatable(const std::string& path) {
  try {
    const Descriptor file = open_regular(path);
    // A read lease fails if a writer has the file open, and blocks writers during the read. Only
    // the file's owner and root can get one; anyone else reads without it.
    if (::fcntl(file.get(), F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN) return std::nullopt;
    return SourceReading{std::nullopt, api::parse_allocatable_file(
                                           read_all(file, "it", api::kLargestAllocatableFile))};
  } catch (const Error& error) {
    return SourceReading{Error{error.kind(), fmt::format("{}: {}", path, error.what())}, {}};
  }
}

// Which file a path names, and when that file was last modified. All zeros if there is none.
struct FileState {
  std::tuple<dev_t, ino_t, mode_t, uid_t> file{};
  std::pair<time_t, std::int64_t> modified_at{};

  bool operator==(const FileState& other) const = default;
};

FileState stat_file(const std::string& path) {
  struct stat entry {};
  if (::lstat(path.c_str(), &entry) != 0) return {};
  return {{entry.st_dev, entry.st_ino, entry.st_mode, entry.st_uid},
          {entry.st_mtim.tv_sec, entry.st_mtim.tv_nsec}};
}

// Reads the file when inotify reports a change, and polls for the changes that inotify misses.
class WatchedFile final : public OuterSource {
 public:
  WatchedFile(EventLoop& loop, std::string path, OnReading on_reading)
      : path_(std::move(path)),
        on_reading_(std::move(on_reading)),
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
  // `read` and `check` run on the reader thread, since the path may be on a filesystem that hangs.
  void read() {
    last_read_ = stat_file(path_);
    // The file is watched as well as its folder, because a file that is bind-mounted into a
    // container raises no events on the folder.
    has_watch_ = changes_.add(parent_of(path_));
    if (S_ISREG(std::get<2>(last_read_->file))) has_watch_ = changes_.add(path_) || has_watch_;
    if (const auto reading = read_allocatable(path_)) {
      guard_.post([this, reading] {
        if (on_reading_) on_reading_(*reading);
      });
    } else {
      last_read_.reset();
    }
  }
  // inotify does not report a change of mode, or a parent folder that is created or moved. This
  // notices those, and reads the file once it has stayed the same for two checks. Without a working
  // watch, it goes by the modification time too.
  void check() {
    const FileState now = stat_file(path_);
    const bool is_stable = std::exchange(last_checked_, now) == now;
    if (!last_read_ ||
        (is_stable && (has_watch_ ? now.file != last_read_->file : now != *last_read_)))
      read();
  }

  std::string path_;
  OnReading on_reading_;
  Instant read_at_;
  Timer next_read_;
  Timer next_check_;
  FolderWatch changes_;
  CallbackGuard guard_;
  // Only the reader thread uses these three. The first is empty while a read is still owed.
  std::optional<FileState> last_read_;
  FileState last_checked_;
  bool has_watch_ = false;
  BackgroundThread reader_;
};

}  // namespace

std::unique_ptr<OuterSource> watch_file(EventLoop& loop, const std::string& path,
                                        OnReading on_reading) {
  return std::make_unique<WatchedFile>(loop, path, std::move(on_reading));
}

}  // namespace allot::agent
