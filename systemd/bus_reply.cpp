#include "systemd/bus_reply.h"

#include <cstring>

#include "lib/event/event_loop.h"
#include "lib/text/strings.h"

namespace allot::systemd {
namespace {

int read_checked(int result) { return checked(result, "cannot read systemd's answer"); }

const char* read_text_variant(sd_bus_message* reply) {
  const char* text = "";
  read_checked(sd_bus_message_read(reply, "v", "s", &text));
  return text;
}

void append_text_list_variant(sd_bus_message* reply, std::vector<std::string>& texts) {
  read_checked(sd_bus_message_enter_container(reply, 'v', "as"));
  read_checked(sd_bus_message_enter_container(reply, 'a', "s"));
  for (const char* text = nullptr; read_checked(sd_bus_message_read(reply, "s", &text)) > 0;)
    texts.emplace_back(text);
  read_checked(sd_bus_message_exit_container(reply));
  read_checked(sd_bus_message_exit_container(reply));
}

}  // namespace

std::optional<int> read_version(sd_bus_message* reply) {
  // "252.22-1~deb12u1" or "v255"
  const char* text = read_text_variant(reply);
  const std::string_view version = text + std::strcspn(text, "0123456789");
  return to_number<int>(version.substr(0, version.find_first_not_of("0123456789")));
}

std::string unit_object_path(const std::string& unit) {
  char* raw = nullptr;
  checked(sd_bus_path_encode("/org/freedesktop/systemd1/unit", unit.c_str(), &raw),
          "cannot name the unit");
  return std::unique_ptr<char, decltype(&std::free)>{raw, &std::free}.get();
}

LoadedFiles read_loaded_files(sd_bus_message* reply) {
  LoadedFiles files;
  read_checked(sd_bus_message_enter_container(reply, 'a', "{sv}"));
  while (read_checked(sd_bus_message_enter_container(reply, 'e', "sv")) > 0) {
    const char* text = "";
    read_checked(sd_bus_message_read(reply, "s", &text));
    const std::string_view name = text;
    if (name == "FragmentPath") {
      const std::string path = read_text_variant(reply);
      if (!path.empty()) files.paths.insert(files.paths.begin(), path);
    } else if (name == "DropInPaths") {
      append_text_list_variant(reply, files.paths);
    } else if (int changed = 0; name == "NeedDaemonReload") {
      read_checked(sd_bus_message_read(reply, "v", "b", &changed));
      files.has_changed = changed != 0;
    } else {
      read_checked(sd_bus_message_skip(reply, "v"));
    }
    read_checked(sd_bus_message_exit_container(reply));
  }
  return files;
}

}  // namespace allot::systemd
