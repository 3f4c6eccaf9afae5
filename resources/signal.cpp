#include "resources/signal.h"

#include <algorithm>
#include <array>

#include "lib/errors/error.h"
#include "resources/resource.h"

namespace allot::inline resources {

std::vector<std::string> usual_signals() {
  std::vector<std::string> signals{kMemoryAvailable, kDiskAvailable, kInodesFree,  kPidAvailable,
                                   kSliceMemory,     kSlicePids,     kMemoryStall, kStorageLimit};
  for (const std::string resource : {kMemory, kPid, kStorage})
    signals.push_back(resource + kShrink);
  return signals;
}

bool is_counted(std::string_view signal) {
  return signal.starts_with(kPid) || signal == kSlicePids || signal.ends_with(".inodesFree");
}

std::string parse_signal_name(std::string_view text) {
  // allot has no images, so the last five are accepted and never fire.
  static constexpr std::array<std::string_view, 9> kSignals{
      kMemoryAvailable,        kDiskAvailable,           kInodesFree,
      kPidAvailable,           "imagefs.available",      "imagefs.inodesFree",
      "containerfs.available", "containerfs.inodesFree", kSliceMemory};
  if (std::ranges::find(kSignals, text) != kSignals.end()) return std::string(text);
  throw bad_input("unknown signal {}; {}", quote(text), did_you_mean(text, kSignals));
}

}  // namespace allot::inline resources
