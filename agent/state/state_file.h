#pragma once

#include "api/fields.h"
#include "api/state.pb.h"
#include "lib/event/event_loop.h"

// Reads and writes the records of api/state.proto.
namespace allot::agent {

inline constexpr std::uint32_t kStateFormat = 1;

// Leaves `record` empty if there is no file. A damaged file is kept as NAME.damaged and counts as
// none. It throws for a file of a newer format, since saving over that could lose data.
void load_state(const std::string& path, google::protobuf::Message& record);

// The file's contents, with the format version set.
std::string state_text(google::protobuf::Message& record);

// Saves on the `disk` thread, so that the file survives a power cut. A failure is logged. A later
// save of the same file replaces one that is still waiting, whose `done` then never runs.
void save_state(BackgroundThread& disk, const std::string& path,
                std::shared_ptr<google::protobuf::Message> record, Done done = nullptr);

}  // namespace allot::agent
