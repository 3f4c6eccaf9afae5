// libFuzzer over the parsers that $ALLOT_FUZZ names.

#include <cstdint>
#include <cstdlib>
#include <map>

#include "lib/errors/error.h"
#include "tests/fuzz/parsers.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  using namespace allot::fuzz;
  static const std::map<std::string, void (*)(const std::string&)> targets{
      {"values", values},
      {"flags", flags},
      {"settings_file", settings_file},
      {"kubeconfig", kubeconfig},
      {"outer_figure", outer_figure},
      {"kernel_files", kernel_files},
      {"unit_file", unit_file},
      {"fleet_documents", fleet_documents},
      {"quota_reply", quota_reply},
  };
  static const char* const name = std::getenv("ALLOT_FUZZ");
  try {
    targets.at(name == nullptr ? "" : name)({bytes, bytes + size});
  } catch (const allot::Error& refusal) {
    // No message may move a terminal's cursor or forge a log line.
    if (std::string_view(refusal.what()).find_first_of("\x1b\r\n") != std::string_view::npos) throw;
  }
  return 0;
}
