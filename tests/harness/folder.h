#pragma once

#include <gmock/gmock.h>

#include <filesystem>

#include "lib/errors/error.h"
#include "lib/files/files.h"
#include "resources/amount.h"

namespace allot {

inline void PrintTo(Amount amount, std::ostream* out) { *out << amount.count(); }

// A temporary folder, for use as a movable root.
class Folder {
 public:
  Folder() : path_(std::filesystem::temp_directory_path() / "allot-test-XXXXXX") {
    if (::mkdtemp(path_.data()) == nullptr) throw os_failure("cannot make a folder");
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { std::filesystem::remove_all(path_); }

  const std::string& path() const { return path_; }
  void write(const std::string& file, std::string_view text) const {
    make_folder(parent_of(path_ + file));
    replace_file(path_ + file, text, Survives::kCrash);
  }

 private:
  std::string path_;
};

// The message with which `step` is refused; "" if it is not.
template <typename Step>
std::string refusal_of(const Step& step) {
  try {
    step();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

}  // namespace allot
