#pragma once

#include <google/protobuf/repeated_ptr_field.h>

#include "agent/config/settings.h"
#include "api/documents.pb.h"
#include "api/fields.h"

// Converts settings to and from the messages that carry them, and says which ones the hub may set.
namespace allot::agent {

using SettingTexts = google::protobuf::RepeatedPtrField<api::SettingText>;

// `Message` is api::SettingText or api::StoredAssignment, which both have these four fields.
template <typename Message>
void to_message(const Assignment& assignment, Message& message) {
  message.set_key(assignment.key);
  message.set_item(assignment.item);
  if (assignment.text) message.set_text(*assignment.text);
  message.set_source(assignment.source);
}

template <typename Message>
Assignment from_message(const Message& message) {
  const auto text = message.has_text() ? std::optional{message.text()} : std::nullopt;
  return {message.key(), message.item(), text, message.source()};
}

SettingTexts to_texts(const Assignments& assignments);
Assignments from_texts(const SettingTexts& texts);

bool hub_may_set(std::string_view key);
// Refuses a key that only the node itself may set, such as a path or a credential.
void check_hub_may_set(const Assignments& assignments);

}  // namespace allot::agent
