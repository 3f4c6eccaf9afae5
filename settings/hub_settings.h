#pragma once

#include <google/protobuf/repeated_ptr_field.h>

#include "api/bundle.pb.h"
#include "resources/allocation.h"
#include "settings/settings.h"

// Settings and capacity as they pass between a node and the hub.
namespace allot {

using SettingTexts = google::protobuf::RepeatedPtrField<v1::SettingText>;

SettingTexts to_texts(const Assignments& assignments);
Assignments from_texts(const SettingTexts& texts);

// Refuses a key that only the node itself may set, such as a path or a credential.
void check_hub_may_set(const Assignments& assignments);

// `own` is every setting of the node's, of which only those that bear on allocatable are kept.
v1::Basis basis_of(const Capacity& capacity, const Assignments& own);
// What that node would come to with these settings from the hub.
Allocation allocate_by(const v1::Basis& basis, Assignments from_hub);

}  // namespace allot
