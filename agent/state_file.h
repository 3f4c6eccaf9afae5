#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "errors/error.h"
#include "threads/worker.h"

namespace google::protobuf {
class Message;
}

// The records of api/state.proto on disk.
namespace allot {

inline constexpr std::uint32_t kStateFormat = 1;

// Leaves `record` empty if there is no file. A damaged file is kept as NAME.damaged and counts as
// none. One from a newer allot is refused, since saving over it would lose something.
void load_state(const std::string& path, google::protobuf::Message& record);

// The file's contents, with the format version set.
std::string state_text(google::protobuf::Message& record);

// Saves on `disk`, so that it survives a power cut. A failure is logged. A later save of the same
// file replaces one that is still waiting, and `then` runs on that thread only if this one is made.
void save_state(Worker& disk, const std::string& path,
                std::shared_ptr<google::protobuf::Message> record,
                std::function<void(const std::optional<Error>&)> then = nullptr);

}  // namespace allot
