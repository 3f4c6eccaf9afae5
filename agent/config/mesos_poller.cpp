#include "agent/config/outer_source.h"
#include "api/mesos_resources.h"
#include "lib/http/client.h"

namespace allot::agent {
namespace {

constexpr Duration kPollEvery = std::chrono::seconds{2};

class MesosPoller final : public OuterSource {
 public:
  MesosPoller(EventLoop& loop, std::string url, OnReading on_reading)
      : url_(std::move(url)),
        on_reading_(std::move(on_reading)),
        next_poll_(loop, [this] { poll(); }),
        fetcher_(loop) {
    poll();
  }
  ~MesosPoller() override { client_.abort(); }

  bool stop() override {
    on_reading_ = nullptr;
    next_poll_.cancel();
    client_.abort();
    return fetcher_.is_idle();
  }

 private:
  void poll() {
    const auto fetch = [this] {
      const HttpReply reply = client_.send({.url = url_});
      if (reply.status != 200) throw failure("it answers with status {}", reply.status);
      return api::parse_mesos_state(reply.body);
    };
    fetcher_.compute([=, this] { return at_place(source_label(url_), fetch); },
                     [this](const Outcome& error, const Resources& allocatable) {
                       if (!on_reading_) return;
                       next_poll_.fire_in(kPollEvery);
                       on_reading_({error, allocatable});
                     });
  }

  std::string url_;
  OnReading on_reading_;
  Timer next_poll_;

  HttpClient client_;
  BackgroundThread fetcher_;
};

}  // namespace

std::unique_ptr<OuterSource> poll_mesos(EventLoop& loop, const std::string& url,
                                        OnReading on_reading) {
  return std::make_unique<MesosPoller>(loop, url, std::move(on_reading));
}

std::string source_label(const std::string& location) {
  if (location.empty() || location.starts_with('/')) return location;
  const std::size_t host = location.find("://") + 3;
  // An "@" after a "?" is ambiguous: the password may hold the "?", or the query the "@". Either
  // could be secret, so only the scheme is shown.
  if (location.find('@', location.find('?')) != std::string::npos)
    return location.substr(0, host) + "...";
  std::string label = location;
  if (const std::size_t at = label.rfind('@'); at != std::string::npos)
    label.erase(host, at + 1 - host);
  return label.substr(0, label.find('?'));
}

}  // namespace allot::agent
