#include "agent/state_file.h"

#include <google/protobuf/message.h>

#include <cstdio>

#include "api/json.h"
#include "api/state.pb.h"
#include "errors/error.h"
#include "files/files.h"
#include "systemd/event_loop.h"
#include "systemd/journal.h"

namespace allot {
namespace {

const google::protobuf::FieldDescriptor* version_field(const google::protobuf::Message& record) {
  return record.GetDescriptor()->FindFieldByName("format_version");
}

const google::protobuf::Descriptor& shape_on_disk(const google::protobuf::Message& record) {
  const google::protobuf::Descriptor* own = record.GetDescriptor();
  return *(own == v1::PackedEvents::descriptor() ? v1::StoredEvents::descriptor() : own);
}

}  // namespace

void load_state(const std::string& path, google::protobuf::Message& record) {
  const auto text = read_if_present(path);
  if (!text) return;
  try {
    from_json(*text, record, shape_on_disk(record));
  } catch (const Error&) {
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
  return to_sparse_json(record, shape_on_disk(record)) + "\n";
}

void save_state(Worker& disk, const std::string& path,
                std::shared_ptr<google::protobuf::Message> record,
                std::function<void(const std::optional<Error>&)> then) {
  disk.submit(
      [path, record = std::move(record), then = std::move(then)] {
        std::optional<Error> outcome;
        try {
          replace_file(path, state_text(*record), Survives::kPowerCut, 0600);
        } catch (const Error& error) {
          log(Severity::kError, error.what());
          outcome = error;
        }
        if (then) then(outcome);
      },
      path);
}

}  // namespace allot
