#include "cli/fleet/source_files.h"

#include "lib/errors/error.h"
#include "lib/files/files.h"

namespace allot::cli {
namespace {

std::vector<std::string> files_at(const std::string& path) {
  if (path == "-" || !path_exists(path + "/.")) return {path};
  std::vector<std::string> files;
  for (const std::string& name : list_folder(path)) {
    if (!name.starts_with('.') &&
        (name.ends_with(".yaml") || name.ends_with(".yml") || name.ends_with(".json"))) {
      files.push_back(fmt::format("{}/{}", path, name));
    }
  }
  return files;
}

}  // namespace

Flag filename_flag() {
  return {"filename,f", "FILE", "a file of documents, a folder of them, or - for stdin"};
}

std::vector<api::ManifestFile> read_source_files(const Arguments& arguments, std::size_t largest) {
  std::vector<std::string> paths = arguments.all("filename");
  if (paths.empty()) throw bad_input("name the documents with -f FILE");
  paths.insert(paths.end(), arguments.operands().begin(), arguments.operands().end());
  std::vector<api::ManifestFile> files;
  std::size_t size = 0;
  as_bad_input([&] {
    for (const std::string& path : paths) {
      for (const std::string& file : files_at(path)) {
        files.push_back(file == "-"
                            ? api::ManifestFile{"stdin", read_all(Descriptor{::dup(STDIN_FILENO)},
                                                                  "stdin", largest)}
                            : api::ManifestFile{file, read_file(file, largest)});
        if ((size += files.back().text.size() + file.size()) > largest) {
          throw bad_input("the files are larger than the limit of {} MiB", largest >> 20);
        }
      }
    }
  });
  return files;
}

}  // namespace allot::cli
