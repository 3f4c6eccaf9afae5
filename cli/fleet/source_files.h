#pragma once

#include "cluster/documents/documents.h"
#include "settings/command_line.h"

namespace allot {

Flag filename_flag();

// What -f names, and any operands: files, the YAML and JSON files of folders, and "-" for stdin.
std::vector<SourceFile> read_source_files(const Arguments& arguments, std::size_t largest);

}  // namespace allot
