#include "agent/state/state_file.h"

#include "api/json.h"
#include "lib/files/files.h"
#include "lib/log/log.h"

namespace allot::agent {
namespace {

const google::protobuf::FieldDescriptor* version_field(const google::protobuf::Message& record) {
  return record.GetDescriptor()->FindFieldByName("format_version");
}

// The message type that defines the record's JSON. PackedEvents is written as StoredEvents, so that
// the file shows readable events instead of bytes.
const google::protobuf::Descriptor& shape_on_disk(const google::protobuf::Message& record) {
  const google::protobuf::Descriptor* own = record.GetDescriptor();
  return *(own == api::PackedEvents::descriptor() ? api::StoredEvents::descriptor() : own);
}

}  // namespace

void load_state(const std::string& path, google::protobuf::Message& record) {
  const auto text = read_if_present(path);
  if (!text) return;
  if (outcome_of([&] { api::from_json(*text, record, shape_on_disk(record)); })) {
    record.Clear();
    const std::string aside = path + ".damaged";
    std::rename(path.c_str(), aside.c_str());
    log(Severity::kError, fmt::format("{} is damaged; going on without it, see {}", path, aside));
  }
  const std::uint32_t version = record.GetReflection()->GetUInt32(record, version_field(record));
  if (version > kStateFormat) {
    throw failure("{} has format {} and this allot reads up to {}; upgrade, or move the file away",
                  path, version, kStateFormat);
  }
}

std::string state_text(google::protobuf::Message& record) {
  record.GetReflection()->SetUInt32(&record, version_field(record), kStateFormat);
  // To show the empty fields, protobuf would build a tree of many times the size.
  return api::to_sparse_json(record, shape_on_disk(record)) + "\n";
}

void save_state(BackgroundThread& disk, const std::string& path,
                std::shared_ptr<google::protobuf::Message> record, Done done) {
  // A failure is logged on the disk's thread, since the event loop no longer runs for the last
  // saves.
  const auto save = [path, record] {
    const Outcome error =
        outcome_of([&] { replace_file(path, state_text(*record), Survives::kPowerCut, 0600); });
    if (!error) return;
    log(Severity::kError, error->what());
    throw Error{*error};
  };
  disk.run(
      save, done ? std::move(done) : [](const Outcome& /*logged*/) {}, path);
}

}  // namespace allot::agent
