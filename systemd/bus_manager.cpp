#include "systemd/bus_manager.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <systemd/sd-bus.h>

#include <map>

#include "systemd/bus_message.h"
#include "systemd/bus_reply.h"

namespace allot::systemd {
namespace {

constexpr const char* kInterface = "org.freedesktop.systemd1.Manager";
constexpr const char* kManagerPath = "/org/freedesktop/systemd1";
// The timeout is long because systemd answers no call while it reloads or reclaims memory.
constexpr Duration kCallTimeout = std::chrono::seconds{90};

using Bus = std::unique_ptr<sd_bus, decltype(&sd_bus_close_unref)>;
using Message = std::unique_ptr<sd_bus_message, decltype(&sd_bus_message_unref)>;
using Fill = std::function<void(sd_bus_message*)>;

class BusManager final : public ServiceManager {
 public:
  BusManager(EventLoop& loop, std::string socket, uid_t owner)
      : loop_(loop), socket_(std::move(socket)), owner_(owner) {}

  bool is_reloading() override {
    // Only an open connection receives the Reloading signal. If connecting fails, the next call
    // reports the error.
    return !outcome_of([&] { connect(); }) && reloading_;
  }

  void get_version(std::function<void(std::optional<int>)> done) override {
    const auto version = std::make_shared<std::optional<int>>();
    call(
        "Get", [version, done](const Outcome& /*error*/) { done(*version); },
        [&](sd_bus_message* message) { append(message, "ss", kInterface, "Version"); },
        {.path = kManagerPath,
         .read = [version](sd_bus_message* reply) { *version = read_version(reply); }});
  }
  void get_loaded_files(const std::string& unit,
                        std::function<void(const std::optional<LoadedFiles>&)> done) override {
    const auto files = std::make_shared<std::optional<LoadedFiles>>();
    call(
        "GetAll", [files, done](const Outcome& /*error*/) { done(*files); },
        [&](sd_bus_message* message) { append(message, "s", "org.freedesktop.systemd1.Unit"); },
        {.path = unit_object_path(unit),
         .read = [files](sd_bus_message* reply) { *files = read_loaded_files(reply); }});
  }
  void set_limits(const std::string& unit, const Limits& limits, Done done) override {
    call("SetUnitProperties", std::move(done), [&](sd_bus_message* message) {
      append(message, "sb", unit.c_str(), 1);
      append_limits(message, limits);
    });
  }
  // The job mode "fail" never cancels someone else's job, such as a shutdown.
  void start(const std::string& unit, Done done) override {
    call("StartUnit", std::move(done),
         [&](sd_bus_message* message) { append(message, "ss", unit.c_str(), "fail"); });
  }
  void start_transient(const TransientUnit& unit, Done done) override {
    call("StartTransientUnit", std::move(done), [&](sd_bus_message* message) {
      append(message, "ss", unit.name.c_str(), "fail");
      append_transient_unit(message, unit);
    });
  }
  void stop(const std::string& unit, Done done) override {
    call("StopUnit", std::move(done),
         [&](sd_bus_message* message) { append(message, "ss", unit.c_str(), "replace"); });
  }
  void stop_user_unit(uid_t user, const std::string& unit, Done done) override {
    // The callback keeps the connection alive until the call ends. It then posts the last reference
    // to the loop, because the connection must not be destroyed inside its own callback.
    const auto manager = std::make_shared<BusManager>(
        loop_, fmt::format("/run/user/{}/systemd/private", user), user);
    manager->stop(unit, [&loop = loop_, manager, done = std::move(done)](const Outcome& error) {
      loop.post([manager] {});
      done(error);
    });
  }
  void kill(const std::string& unit, int signal, Done done) override {
    call("KillUnit", std::move(done),
         [&](sd_bus_message* message) { append(message, "ssi", unit.c_str(), "all", signal); });
  }
  void reload(Done done) override {
    call("Reload", std::move(done), [](sd_bus_message* /*message*/) {});
  }

 private:
  // A call that reads an object's properties. The others are methods of the manager.
  struct Query {
    std::string path;
    std::function<void(sd_bus_message*)> read;  // gets the reply
  };
  struct PendingCall {
    std::string method;
    Done done;
    Query query;
  };

  template <typename... Values>
  static void append(sd_bus_message* message, const char* signature, Values... values) {
    checked(sd_bus_message_append(message, signature, values...), "cannot write to systemd");
  }

  Descriptor open_socket() const {
    Descriptor socket{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    socket_.copy(address.sun_path, sizeof address.sun_path - 1);
    ucred peer{};
    socklen_t size = sizeof peer;
    if (!socket ||
        ::connect(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
        ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
      throw os_failure("cannot reach systemd at " + socket_);
    }
    // Check who listens: a user could replace their own socket with a link to the system manager's.
    if (peer.uid != owner_) throw failure("{} does not belong to user {}", socket_, owner_);
    return socket;
  }

  void connect() {
    if (bus_) return;
    constexpr const char* kAction = "cannot connect to systemd";
    Descriptor socket = open_socket();
    sd_bus* raw = nullptr;
    checked(sd_bus_new(&raw), kAction);
    Bus bus{raw, &sd_bus_close_unref};
    checked(sd_bus_set_fd(raw, socket.get(), socket.get()), kAction);
    socket.release();
    checked(sd_bus_add_filter(raw, nullptr, on_message, this), kAction);
    checked(sd_bus_start(raw), kAction);
    checked(sd_bus_attach_event(raw, loop_.handle(), SD_EVENT_PRIORITY_NORMAL), kAction);
    bus_ = std::move(bus);
  }

  void call(const char* method, Done done, const Fill& fill,
            const Query& query = {kManagerPath, nullptr}) {
    try {
      connect();
      sd_bus_message* raw = nullptr;
      checked(sd_bus_message_new_method_call(
                  bus_.get(), &raw, "org.freedesktop.systemd1", query.path.c_str(),
                  query.read ? "org.freedesktop.DBus.Properties" : kInterface, method),
              method);
      const Message message{raw, &sd_bus_message_unref};
      fill(raw);
      checked(sd_bus_call_async(bus_.get(), nullptr, raw, on_reply, this,
                                static_cast<std::uint64_t>(kCallTimeout.count())),
              method);
      std::uint64_t cookie = 0;
      sd_bus_message_get_cookie(raw, &cookie);
      calls_.emplace(cookie, PendingCall{method, std::move(done), query});
    } catch (const Error& error) {
      loop_.post([done = std::move(done), error] { done(error); });
    }
  }

  static int on_reply(sd_bus_message* reply, void* self, sd_bus_error* /*error*/) {
    run_guarded([&] { static_cast<BusManager*>(self)->handle_reply(reply); });
    return 1;
  }

  void handle_reply(sd_bus_message* reply) {
    std::uint64_t cookie = 0;
    sd_bus_message_get_reply_cookie(reply, &cookie);
    auto entry = calls_.extract(cookie);
    if (!entry) return;
    auto& [method, done, query] = entry.mapped();
    const char* job = nullptr;
    if (const sd_bus_error* error = sd_bus_message_get_error(reply)) {
      const bool gone = method == "StopUnit" &&
                        sd_bus_error_has_name(error, "org.freedesktop.systemd1.NoSuchUnit") != 0;
      done(gone ? Outcome{}
                : failure("systemd: {}", error->message != nullptr ? error->message : error->name));
    } else if (query.read) {
      done(outcome_of([&read = query.read, reply] { read(reply); }));
    } else if (sd_bus_message_read(reply, "o", &job) > 0) {
      jobs_.emplace(job, std::move(done));
    } else {
      done(std::nullopt);
    }
  }

  static int on_message(sd_bus_message* message, void* self, sd_bus_error* /*error*/) {
    run_guarded([&] { static_cast<BusManager*>(self)->handle_signal(message); });
    return 0;
  }

  void handle_signal(sd_bus_message* message) {
    if (sd_bus_message_is_signal(message, kInterface, "JobRemoved") > 0) {
      std::uint32_t id = 0;
      const char* job = nullptr;
      const char* unit = nullptr;
      const char* result = nullptr;
      checked(sd_bus_message_read(message, "uoss", &id, &job, &unit, &result), "JobRemoved");
      // Two requests for the same thing share one job.
      while (const auto entry = jobs_.extract(job)) {
        entry.mapped()(
            std::string_view(result) == "done"
                ? Outcome{}
                : failure("systemd's job ended as \"{}\"; see journalctl -u {}", result, unit));
      }
    } else if (sd_bus_message_is_signal(message, kInterface, "Reloading") > 0) {
      int active = 0;
      checked(sd_bus_message_read(message, "b", &active), "Reloading");
      reloading_ = active != 0;
      if (!reloading_) on_reloaded();
    } else if (sd_bus_message_is_signal(message, "org.freedesktop.DBus.Local", "Disconnected") >
               0) {
      bus_.reset();
      reloading_ = false;
      for (const auto& [job, done] : std::exchange(jobs_, {})) {
        done(failure("systemd restarted before the job ended; try again"));
      }
      on_reloaded();
    }
  }

  EventLoop& loop_;
  std::string socket_;
  uid_t owner_;

  bool reloading_ = false;

  std::map<std::uint64_t, PendingCall> calls_;
  std::multimap<std::string, Done> jobs_;
  Bus bus_{nullptr, &sd_bus_close_unref};
};

}  // namespace

std::unique_ptr<ServiceManager> connect_system_manager(EventLoop& loop) {
  return std::make_unique<BusManager>(loop, "/run/systemd/private", 0);
}

}  // namespace allot::systemd
