#include "cluster/quota/quota_poller.h"

#include "cluster/quota/quota_reply.h"
#include "cluster/quota/tenants.h"
#include "lib/files/files.h"
#include "lib/log/log.h"
#include "lib/text/strings.h"

namespace allot::cluster {
namespace {

constexpr Duration kDefaultInterval = std::chrono::seconds{30};
constexpr std::size_t kLargestToken = std::size_t{16} << 10;
constexpr std::size_t kLongestProblem = 400;
constexpr int kOk = 200;
constexpr int kNotModified = 304;

}  // namespace

QuotaPoller::QuotaPoller(EventLoop& loop, const api::QuotaSource& source,
                         const std::string& failing_since,
                         std::function<void(const std::vector<api::TenantSpec>&)> feed)
    : source_(source),
      feed_(std::move(feed)),
      timer_(loop,
             [this] {
               if (std::exchange(is_reply_forgotten_, false)) etag_.clear();
               thread_.compute([this, etag = etag_] { return fetch(etag); },
                               std::bind_front(&QuotaPoller::on_poll_result, this));
             }),
      thread_(loop) {
  status_.set_name(source.name());
  status_.set_state("Waiting");
  status_.set_failing_since(failing_since);
  *status_.mutable_spec() = source;
  timer_.fire_in({});
}

QuotaPoller::PollResult QuotaPoller::fetch(const std::string& etag) {
  HttpRequest request{.url = source_.url(),
                      .headers = {"Accept: application/json"},
                      .largest_reply = kLargestQuotaReply};
  if (!etag.empty()) request.headers.push_back("If-None-Match: " + etag);
  if (!source_.ca_file().empty()) request.tls.authority = read_file(source_.ca_file());
  if (!source_.token_file().empty()) {
    const std::string text = read_file(source_.token_file(), kLargestToken);
    if (!is_word(trim(text), "-._~+/=:")) {
      throw failure("{} must hold just the token, as plain text", source_.token_file());
    }
    request.headers.push_back(fmt::format("Authorization: Bearer {}", trim(text)));
  }
  const HttpReply reply = client_.send(request);
  if (reply.status == kNotModified && !etag.empty()) return {.etag = etag};
  if (reply.status != kOk) throw failure("the server answered with status {}", reply.status);
  return {parse_quota_reply(reply.body, source_.memory_unit()), reply.etag};
}

void QuotaPoller::on_poll_result(Outcome error, const PollResult& result) {
  timer_.fire_in(source_.interval().empty() ? kDefaultInterval
                                            : parse_duration(source_.interval()));
  if (result.tenants) error = outcome_of([&] { feed_(*result.tenants); });
  if (!error) {
    etag_ = result.etag;
    status_.set_state("Current");
    status_.clear_failing_since();
    status_.clear_message();
    return;
  }
  status_.set_state(kFailing);
  status_.set_message(printable(error->what(), kLongestProblem) + "; the last good quotas stay");
  if (!status_.failing_since().empty()) return;
  status_.set_failing_since(format_time(wall_now()));
  log(Severity::kWarning, fmt::format("QuotaSource {}: {}", source_.name(), status_.message()));
}

}  // namespace allot::cluster
