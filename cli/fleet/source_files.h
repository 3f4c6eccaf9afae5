#pragma once

#include "api/manifest_files.h"
#include "lib/command_line/arguments.h"

namespace allot::cli {

Flag filename_flag();

// What -f names, and any operands: files, the YAML and JSON files of folders, and "-" for stdin.
std::vector<api::ManifestFile> read_source_files(const Arguments& arguments, std::size_t largest);

}  // namespace allot::cli
