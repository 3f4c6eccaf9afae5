#pragma once

#include <fcntl.h>

#include <array>
#include <string>

#include "lib/files/descriptor.h"

namespace allot {

// A small kernel file that is read so often that it is worth keeping open.
class OpenFile {
 public:
  OpenFile() = default;
  explicit OpenFile(const std::string& path) : file_(::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {}

  const Descriptor& descriptor() const { return file_; }

  // Reads the first 512 bytes again. Returns "" if the file never existed or is gone.
  std::string read() const {
    std::array<char, 512> buffer;
    const ssize_t got = ::pread(file_.get(), buffer.data(), buffer.size(), 0);
    return {buffer.data(), got > 0 ? static_cast<std::size_t>(got) : 0};
  }

 private:
  Descriptor file_;
};

}  // namespace allot
