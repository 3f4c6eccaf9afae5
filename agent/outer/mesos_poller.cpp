#include "agent/outer/figures.h"
#include "agent/outer/source.h"
#include "errors/error.h"
#include "http/client.h"
#include "threads/worker.h"

namespace allot {
namespace {

constexpr Duration kPollEvery = std::chrono::seconds{2};

class MesosPoller final : public OuterSource {
 public:
  MesosPoller(EventLoop& loop, std::string url, Hear hear)
      : url_(std::move(url)),
        hear_(std::move(hear)),
        next_poll_(loop, [this] { poll(); }),
        mailbox_(loop) {
    poll();
  }
  ~MesosPoller() override { client_.abort(); }

  bool stop() override {
    hear_ = nullptr;
    next_poll_.cancel();
    client_.abort();
    return fetcher_.is_idle();
  }

 private:
  void poll() {
    fetcher_.submit([this] {
      mailbox_.post([this, heard = fetch()] {
        if (!hear_) return;
        next_poll_.fire_in(kPollEvery);
        hear_(heard);
      });
    });
  }

  Heard fetch() {
    try {
      const HttpReply reply = client_.send({.url = url_});
      if (reply.status != 200) throw failure("it answers with status {}", reply.status);
      return {parse_mesos_state(reply.body)};
    } catch (const Error& error) {
      return {.reached = error.fault() == Fault::kBadInput,
              .problem = fmt::format("{}: {}", source_label(url_), error.what())};
    }
  }

  std::string url_;
  Hear hear_;
  Timer next_poll_;
  Mailbox mailbox_;
  HttpClient client_;
  Worker fetcher_;
};

}  // namespace

std::unique_ptr<OuterSource> poll_mesos(EventLoop& loop, const std::string& url, Hear hear) {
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

}  // namespace allot
