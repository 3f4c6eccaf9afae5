#pragma once

#include <string>

#include "settings/settings.h"

namespace allot {

// Appends what the documents of one file say. Each is allot's own or a KubeletConfiguration;
// those of another kind are skipped.
void read_documents(const std::string& text, const std::string& file, Assignments& assignments);

}  // namespace allot
