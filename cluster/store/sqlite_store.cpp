#include <fcntl.h>
#include <sqlite3.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <atomic>

#include "cluster/store/store.h"
#include "lib/errors/error.h"
#include "lib/files/files.h"

namespace allot::cluster {
namespace {

constexpr int kBusyMilliseconds = 10'000;

class SqliteStore final : public Store {
 public:
  explicit SqliteStore(const std::string& folder)
      : path_(folder + "/hub.db"),
        folder_(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    struct stat owner {};
    if (!folder_ || ::fstat(folder_.get(), &owner) != 0) throw os_failure("cannot open " + folder);
    // The file is private because it holds the authority's key. If root creates it during a
    // restore, it is given to the folder's owner, so that the hub can open it.
    if (const Descriptor made{::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
        made && ::geteuid() == 0 && ::fchown(made.get(), owner.st_uid, owner.st_gid) != 0) {
      throw os_failure("cannot hand over " + path_);
    }
    sqlite3* raw = nullptr;
    const int result = sqlite3_open_v2(path_.c_str(), &raw, SQLITE_OPEN_READWRITE, nullptr);
    database_.reset(raw);
    check(result);
    sqlite3_busy_timeout(raw, kBusyMilliseconds);
    run("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; "
        "CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, value BLOB NOT NULL)");
  }

  std::optional<std::string> claim(const std::string& /*address*/) override {
    leads_ = ::flock(folder_.get(), LOCK_EX | LOCK_NB) == 0;
    return leads_ ? std::nullopt : std::optional{parent_of(path_)};
  }
  void resign() override {
    leads_ = false;
    ::flock(folder_.get(), LOCK_UN);
  }
  bool leads() const override { return leads_; }

  Records read_all() override {
    Records records;
    const Statement query = prepare("SELECT key, value FROM records");
    while (step(query)) records[column(query, 0)] = column(query, 1);
    return records;
  }

  std::optional<std::string> read(const std::string& key) override {
    const Statement query = prepare("SELECT value FROM records WHERE key = ?");
    check(sqlite3_bind_text(query.get(), 1, key.c_str(), -1, SQLITE_STATIC));
    return step(query) ? std::optional{column(query, 0)} : std::nullopt;
  }

  void write(const Writes& writes) override {
    if (!leads_) throw denied("another hub has {}", path_);
    const Statement put = prepare("INSERT OR REPLACE INTO records VALUES (?, ?)");
    const Statement erase = prepare("DELETE FROM records WHERE key = ?");
    run("BEGIN IMMEDIATE");
    try {
      for (const auto& [key, value] : writes) {
        const Statement& statement = value ? put : erase;
        check(sqlite3_bind_text(statement.get(), 1, key.c_str(), -1, SQLITE_STATIC));
        if (value)
          check(sqlite3_bind_blob64(put.get(), 2, value->data(), value->size(), SQLITE_STATIC));
        step(statement);
        check(sqlite3_reset(statement.get()));
      }
      run("COMMIT");
    } catch (const Error&) {
      sqlite3_exec(database_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
      throw;
    }
  }

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  void check(int result) const {
    if (result != SQLITE_OK) throw failure("{}: {}", path_, sqlite3_errmsg(database_.get()));
  }
  void run(const char* sql) {
    check(sqlite3_exec(database_.get(), sql, nullptr, nullptr, nullptr));
  }
  Statement prepare(const char* sql) {
    sqlite3_stmt* raw = nullptr;
    check(sqlite3_prepare_v2(database_.get(), sql, -1, &raw, nullptr));
    return {raw, &sqlite3_finalize};
  }
  // Returns whether there is a row.
  bool step(const Statement& statement) {
    const int result = sqlite3_step(statement.get());
    if (result != SQLITE_ROW && result != SQLITE_DONE) check(result);
    return result == SQLITE_ROW;
  }
  static std::string column(const Statement& row, int index) {
    const auto* bytes = static_cast<const char*>(sqlite3_column_blob(row.get(), index));
    return {bytes, bytes + sqlite3_column_bytes(row.get(), index)};
  }

  std::string path_;
  // The process that has this folder locked is the leader.
  Descriptor folder_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_{nullptr, &sqlite3_close};
  std::atomic<bool> leads_ = false;
};

}  // namespace

std::unique_ptr<Store> open_sqlite_store(const std::string& folder) {
  return std::make_unique<SqliteStore>(folder);
}

}  // namespace allot::cluster
