#pragma once

#include <google/protobuf/repeated_ptr_field.h>

#include "agent/config/settings.h"
#include "api/documents.pb.h"
#include "api/fields.h"

// Settings as they pass between a node and the hub.
namespace allot::agent {

using SettingTexts = google::protobuf::RepeatedPtrField<api::SettingText>;

SettingTexts to_texts(const Assignments& assignments);
Assignments from_texts(const SettingTexts& texts);

bool hub_may_set(std::string_view key);
// Refuses a key that only the node itself may set, such as a path or a credential.
void check_hub_may_set(const Assignments& assignments);

}  // namespace allot::agent
