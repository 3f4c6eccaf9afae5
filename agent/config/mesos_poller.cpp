#include "agent/config/outer_source.h"
#include "api/mesos_resources.h"
#include "lib/http/client.h"

namespace allot::agent {
namespace {

constexpr Duration kPollEvery = std::chrono::seconds{2};

class MesosPoller final : public OuterSource {
 public:
  MesosPoller(EventLoop& loop, std::string url, OnReading hear)
      : url_(std::move(url)),
        on_reading_(std::move(hear)),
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
                     [this](const Outcome& error, const Resources& figure) {
                       if (!on_reading_) return;
                       next_poll_.fire_in(kPollEvery);
                       on_reading_(error, figure);
                     });
  }

  std::string url_;
  OnReading on_reading_;
  Timer next_poll_;

  HttpClient client_;
  BackgroundThread fetcher_;
};

}  // namespace

std::unique_ptr<OuterSource> poll_mesos(EventLoop& loop, const std::string& url, OnReading hear) {
  return std::make_unique<MesosPoller>(loop, url, std::move(hear));
}

std::string source_label(const std::string& place) {
  if (place.empty() || place.starts_with('/')) return place;
  const std::size_t host = place.find("://") + 3;
  // Either the password holds a "?" or the query an "@".
  if (place.find('@', place.find('?')) != std::string::npos) return place.substr(0, host) + "...";
  std::string label = place;
  if (const std::size_t at = label.rfind('@'); at != std::string::npos)
    label.erase(host, at + 1 - host);
  return label.substr(0, label.find('?'));
}

}  // namespace allot::agent
