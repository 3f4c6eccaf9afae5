// The keys under the prefix:
//
// - data/KEY holds each record.
// - "leader" holds the leader's address, and is attached to its lease.
// - "sequence" is a counter that each transaction compares and advances.
// - journal/ holds a write that is too large for one transaction, in pieces. Once journal/whole
//   exists the write is committed: readers apply it, and the leader or its successor copies it to
//   data/.

#include "cluster/store/etcd_client.h"
#include "cluster/store/records.h"

namespace allot::cluster {
namespace {

using namespace std::chrono_literals;
using Operation = etcd::Transaction::Operation;

// etcd allows 128 operations and 1.5 MiB by default.
constexpr std::size_t kMostOperations = 120;
constexpr std::size_t kLargestTransaction = std::size_t{1} << 20;
constexpr std::int64_t kKeysPerPage = 1000;
constexpr Duration kEndpointTimeout = 5s;
constexpr Duration kRetryTimeout = 15s;
// etcd keeps every revision until someone compacts, and stops taking writes at 2 GiB.
constexpr Duration kHistoryKept = 5min;
constexpr std::size_t kMostHistoryBytes = std::size_t{256} << 20;

Operation put(const std::string& key, const std::string& value) {
  Operation operation;
  operation.mutable_request_put()->set_key(key);
  operation.mutable_request_put()->set_value(value);
  return operation;
}

// One key or, with `is_folder`, all keys under a prefix that ends in "/". ("0" follows "/" in
// ASCII.)
etcd::Range range_of(const std::string& key, bool is_folder) {
  etcd::Range range;
  range.set_key(key);
  if (is_folder) range.set_range_end(key.substr(0, key.size() - 1) + "0");
  return range;
}

Operation erase(etcd::Range range) {
  Operation operation;
  *operation.mutable_request_delete_range() = std::move(range);
  return operation;
}

class EtcdStore final : public Store {
 public:
  explicit EtcdStore(EtcdSettings settings)
      : settings_(std::move(settings)), etcd_(settings_, kEndpointTimeout) {}

  std::optional<std::string> claim(const std::string& address) override {
    resign();
    if (const auto leader = get("leader")) return leader->value();
    auto lease = std::make_shared<EtcdLease>(settings_);
    sequence_ = 0;
    etcd::Transaction first;
    require_leader(first, 0);
    Operation& leader = *first.add_success() = put(path("leader"), address);
    leader.mutable_request_put()->set_lease(lease->id());
    *first.add_success() = put(path("sequence"), sequence_text(*lease, 0));
    etcd_.call("kv/txn", first, kRetryTimeout);
    const auto winner = get("leader");
    if (!winner || winner->lease() != lease->id()) return winner ? winner->value() : "";
    fence_ = winner->create_revision();
    lease_.store(std::move(lease));
    finish_journal(journal_of(read_folder("journal/", 0)));
    return std::nullopt;
  }

  void resign() override { lease_.store(nullptr); }
  bool leads() const override {
    const auto lease = lease_.load();
    return lease && lease->is_alive();
  }

  Records read_all() override {
    const std::int64_t revision =
        etcd_.call("kv/range", range_of(path("leader"), false), kRetryTimeout).header().revision();
    Records records = read_folder("data/", revision);
    for (auto& [key, value] : journal_of(read_folder("journal/", revision))) {
      records.erase(key);
      if (value) records[key] = std::move(*value);
    }
    return records;
  }

  std::optional<std::string> read(const std::string& key) override {
    const auto pair = get("data/" + key);
    return pair ? std::optional{pair->value()} : std::nullopt;
  }

  void write(const Writes& writes) override {
    const auto batches = batches_of(writes);
    if (batches.size() <= 1) {
      for (const auto& batch : batches) commit(batch);
    } else {
      const std::string journal = pack(writes);
      for (std::size_t at = 0; at < journal.size(); at += kLargestTransaction) {
        commit({put(path(fmt::format("journal/{:012}", at)),
                    journal.substr(at, kLargestTransaction))});
      }
      // From here on, the write has happened.
      commit({put(path("journal/whole"), "")});
      finish_journal(writes);
    }
    compact();
  }

 private:
  std::string path(std::string_view key) const {
    return fmt::format("{}/{}", settings_.prefix, key);
  }
  static std::string sequence_text(const EtcdLease& lease, std::uint64_t number) {
    return fmt::format("{} {}", lease.id(), number);
  }

  std::optional<etcd::Pair> get(std::string_view key) {
    const etcd::Reply reply = etcd_.call("kv/range", range_of(path(key), false), kRetryTimeout);
    return reply.kvs().empty() ? std::nullopt : std::optional{reply.kvs(0)};
  }

  Records read_folder(std::string_view folder, std::int64_t revision) {
    Records records;
    etcd::Range range = range_of(path(folder), true);
    range.set_revision(revision);
    range.set_limit(kKeysPerPage);
    for (bool more = true; more;) {
      try {
        etcd::Reply page = etcd_.call("kv/range", range, kRetryTimeout);
        for (etcd::Pair& pair : *page.mutable_kvs()) {
          records[pair.key().substr(path(folder).size())] = std::move(*pair.mutable_value());
          range.set_key(pair.key() + '\0');
        }
        more = page.more();
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::kBadInput || range.limit() == 1) throw;
        range.set_limit((range.limit() + 7) / 8);  // The page was too large.
      }
    }
    return records;
  }

  static Writes journal_of(const Records& pieces) {
    if (!pieces.contains("whole")) return {};
    std::string journal;
    for (const auto& [name, piece] : pieces) journal += piece;
    return unpack(journal);
  }

  void finish_journal(const Writes& writes) {
    for (const auto& batch : batches_of(writes)) commit(batch);
    commit({erase(range_of(path("journal/"), true))});
  }

  std::vector<std::vector<Operation>> batches_of(const Writes& writes) const {
    std::vector<std::vector<Operation>> batches;
    std::size_t size = 0;
    for (const auto& [key, value] : writes) {
      const std::string full = path("data/" + key);
      Operation operation = value ? put(full, *value) : erase(range_of(full, false));
      const std::size_t own = operation.ByteSizeLong();
      if (own > kLargestTransaction + kLargestTransaction / 4) {
        throw failure("the record {} is too large for etcd", quote(key));
      }
      if (batches.empty() || batches.back().size() >= kMostOperations ||
          size + own > kLargestTransaction) {
        batches.emplace_back();
        size = 0;
      }
      size += own;
      batches.back().push_back(std::move(operation));
    }
    return batches;
  }

  void require_leader(etcd::Transaction& transaction, std::int64_t created_at) const {
    auto& equality = *transaction.add_compare();
    equality.set_key(path("leader"));
    equality.set_target("CREATE");
    equality.set_create_revision(created_at);
  }

  // Runs one transaction, provided that this hub still leads. Comparing the sequence keeps an
  // attempt that timed out from being applied after a later write.
  void commit(const std::vector<Operation>& operations) {
    const auto lease = lease_.load();
    if (!lease) throw denied("this hub does not lead");
    etcd::Transaction transaction;
    require_leader(transaction, fence_);
    auto& equality = *transaction.add_compare();
    equality.set_key(path("sequence"));
    equality.set_target("VALUE");
    equality.set_value(sequence_text(*lease, sequence_));
    const std::string next = sequence_text(*lease, ++sequence_);
    *transaction.add_success() = put(path("sequence"), next);
    transaction.mutable_success()->Add(operations.begin(), operations.end());
    const etcd::Reply reply = etcd_.call("kv/txn", transaction, kRetryTimeout);
    if (!reply.succeeded() && get("sequence").value_or(etcd::Pair{}).value() != next) {
      throw denied("this hub no longer leads");
    }
    revision_ = reply.header().revision();
    history_bytes_ += transaction.ByteSizeLong();
  }

  void compact() {
    if (monotonic_now() - marked_at_ < kHistoryKept && history_bytes_ < kMostHistoryBytes) return;
    etcd::Range upto;
    upto.set_revision(std::exchange(marked_revision_, revision_));
    marked_at_ = monotonic_now();
    history_bytes_ = 0;
    // An error is ignored: another client has compacted further, or the next attempt will.
    if (upto.revision() > 0) outcome_of([&] { etcd_.call("kv/compaction", upto, {}); });
  }

  EtcdSettings settings_;
  EtcdClient etcd_;
  std::atomic<std::shared_ptr<EtcdLease>> lease_;
  std::int64_t fence_ = 0;
  std::uint64_t sequence_ = 0;
  std::int64_t revision_ = 0;
  std::int64_t marked_revision_ = 0;
  Instant marked_at_;
  std::size_t history_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Store> open_etcd_store(EtcdSettings settings) {
  return std::make_unique<EtcdStore>(std::move(settings));
}

}  // namespace allot::cluster
