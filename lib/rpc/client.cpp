#include "lib/rpc/client.h"

namespace allot {

constexpr Duration kRetryInterval = std::chrono::milliseconds{300};

void try_addresses(std::vector<std::string> addresses, Duration timeout,
                   const std::function<void(const std::string&)>& attempt) {
  const Instant deadline = monotonic_now() + timeout;
  while (true) {
    std::string causes;
    bool has_standby = false;
    for (std::size_t next = 0; next < addresses.size(); ++next) {
      try {
        attempt(addresses[next]);
        return;
      } catch (const Unreachable& error) {
        causes += fmt::format("{}{}", causes.empty() ? "" : "; ", error.what());
        has_standby |= error.leader().has_value();
        const std::string leader = error.leader().value_or("");
        if (!leader.empty() && std::ranges::count(addresses, leader) == 0) {
          addresses.push_back(leader);
        }
      }
    }
    if (!has_standby || monotonic_now() >= deadline) throw Unreachable(causes);
    std::this_thread::sleep_for(kRetryInterval);
  }
}

}  // namespace allot
