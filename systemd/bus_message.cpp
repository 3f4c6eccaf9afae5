#include "systemd/bus_message.h"

#include <systemd/sd-bus.h>

#include <boost/algorithm/string/replace.hpp>

#include "lib/event/event_loop.h"

namespace allot::systemd {
namespace {

class Writer {
 public:
  explicit Writer(sd_bus_message* message) : message_(message) {}

  template <typename... Values>
  void add(const char* signature, Values... values) {
    check(sd_bus_message_append(message_, signature, values...));
  }

  template <typename Fill>
  void nest(char type, const char* contents, const Fill& fill) {
    check(sd_bus_message_open_container(message_, type, contents));
    fill();
    check(sd_bus_message_close_container(message_));
  }

  template <typename Fill>
  void property(const char* name, const char* type, const Fill& fill) {
    nest('r', "sv", [&] {
      add("s", name);
      nest('v', type, fill);
    });
  }

  void text_property(const char* name, const std::string& text) {
    add("(sv)", name, "s", text.c_str());
  }

  void texts(const std::vector<std::string>& list) {
    nest('a', "s", [&] {
      for (const std::string& text : list) add("s", text.c_str());
    });
  }

  void limit(Property which, const Limit& limit) {
    if (which == Property::kAllowedCpus) {
      std::vector<std::uint8_t> mask(limit.cpus.empty() ? 0 : *limit.cpus.rbegin() / 8 + 1);
      for (const int cpu : limit.cpus) mask[cpu / 8] |= 1U << (cpu % 8U);
      property(property_info(which).bus_name, "ay", [&] {
        check(sd_bus_message_append_array(message_, 'y', mask.data(), mask.size()));
      });
      return;
    }
    // A quota travels as microseconds of CPU time per second.
    const Amount amount = limit.amount.scaled(which == Property::kCpuQuota ? 1000 : 1, 1);
    add("(sv)", property_info(which).bus_name, "t",
        amount.is_unlimited() ? UINT64_MAX : static_cast<std::uint64_t>(amount.count()));
  }

  void service(const ServiceCommand& command) {
    // With Type=exec the job fails if the command cannot be started.
    text_property("Type", "exec");
    text_property("WorkingDirectory", command.directory);
    if (command.uid != 0) {
      text_property("User", std::to_string(command.uid));
      text_property("Group", std::to_string(command.gid));
    }
    if (const auto& sandbox = command.sandbox) {
      if (sandbox->user.empty()) {
        add("(sv)", "DynamicUser", "b", 1);
      } else {
        text_property("User", sandbox->user);
      }
      for (const char* place : {"/tmp", "/var/tmp"}) {
        add("(sv)", "BindPaths", "a(ssbt)", 1, sandbox->temporary.c_str(), place, 0,
            std::uint64_t{0});
      }
    }
    add("(sv)", "OOMScoreAdjust", "i", command.oom_score_adjust);
    property("Environment", "as", [&] { texts(command.environment); });
    // Not ExecStartEx with no-env-expand: systemd 252 cannot read that back at a daemon-reload.
    std::vector<std::string> arguments = command.arguments;
    for (std::string& argument : arguments) boost::replace_all(argument, "$", "$$");
    property("ExecStart", "a(sasb)", [&] {
      nest('a', "(sasb)", [&] {
        nest('r', "sasb", [&] {
          add("s", command.executable.c_str());
          texts(arguments);
          add("b", 0);
        });
      });
    });
  }

 private:
  static void check(int result) { checked(result, "cannot write a message to systemd"); }

  sd_bus_message* message_;
};

}  // namespace

void append_limits(sd_bus_message* message, const Limits& limits) {
  // Send the properties sorted by name. systemd lists their drop-ins in the order that it writes
  // them, and reports NeedDaemonReload=yes unless that list is sorted.
  std::map<std::string_view, Property> by_name;
  for (const auto& [property, limit] : limits) by_name[property_info(property).name] = property;
  Writer out{message};
  out.nest('a', "(sv)", [&] {
    for (const auto& [name, property] : by_name) out.limit(property, limits.at(property));
  });
}

void append_transient_unit(sd_bus_message* message, const TransientUnit& unit) {
  Writer out{message};
  out.nest('a', "(sv)", [&] {
    out.text_property("Description", unit.description);
    out.text_property("Slice", unit.slice);
    out.text_property("CollectMode", "inactive-or-failed");
    out.add("(sv)", "MemoryAccounting", "b", 1);
    out.add("(sv)", "TasksAccounting", "b", 1);
    for (const auto& [property, limit] : unit.limits) out.limit(property, limit);
    if (unit.service) {
      out.service(*unit.service);
    } else {
      out.add("(sv)", "PIDs", "au", 1, static_cast<std::uint32_t>(unit.pid));
    }
  });
  out.add("a(sa(sv))", 0);
}

}  // namespace allot::systemd
