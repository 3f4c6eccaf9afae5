#include "agent/hub_client/membership.h"

#include "agent/state/state_file.h"
#include "api/client/certificates.h"
#include "lib/event/backoff.h"
#include "lib/files/files.h"
#include "lib/log/log.h"
#include "lib/tls/join_token.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kLargestTokenFile = 4096;
constexpr Backoff kRetry{500ms, 30s, Backoff::Growth::kLinear};
// The renewal time is checked at least this often, because the wall clock may be changed.
constexpr Duration kLongestSleep = 1h;
// How long `allot join` keeps trying, which is enough for the hubs to elect a leader.
constexpr Duration kJoinRetryTime = 15s;

}  // namespace

Membership::Membership(EventLoop& loop, const std::string& state_dir, BackgroundThread& disk,
                       Action on_change)
    : clock_(loop.clock()),
      path_(state_dir + "/membership.json"),
      disk_(disk),
      on_change_(std::move(on_change)),
      timer_(loop, [this] { join_or_renew_if_due(); }),
      thread_(loop) {
  load_state(path_, stored_);
  run_guarded([&] {
    if (is_member()) validity_ = validity_of(stored_.context().certificate());
  });
  if (!validity_) stored_.mutable_context()->clear_certificate();
}

api::Context Membership::context() const {
  api::Context context = stored_.context();
  if (!hubs_.empty()) context.mutable_hubs()->Assign(hubs_.begin(), hubs_.end());
  return context;
}

std::optional<std::string> Membership::problem() const {
  if (validity_ && clock_.wall_time() < validity_->ends_at) return std::nullopt;
  if (!failure_.empty() && !token_file_.empty()) return "cannot join: " + failure_;
  if (validity_) return "its certificate has expired; join again with 'allot join'";
  if (stored_.was_deleted())
    return "the hub has deleted this node; see 'allot join' and 'allot leave'";
  if (hubs_.empty()) return std::nullopt;
  if (!token_file_.empty() && stored_.spent_token().empty()) return "joining";
  return "it has not joined; put a new token in joinTokenFile, or run 'allot join'";
}

void Membership::configure(const Settings& settings, const std::string& node_name) {
  const auto wanted =
      std::tie(settings.hubs, settings.join_token_file, node_name, settings.node_labels);
  auto known = std::tie(hubs_, token_file_, name_, labels_);
  if (known == wanted) return;
  known = wanted;
  timer_.fire_in({});
}

void Membership::join_or_renew_if_due() {
  if (is_busy_) return;
  const WallTime now = clock_.wall_time();
  if (!validity_ || now >= validity_->ends_at) {
    if (!token_file_.empty()) join_with_token_file();
    on_change_();
  } else if (now >= validity_->renew_at) {
    renew();
  } else {
    timer_.fire_in(std::min<Duration>(validity_->renew_at - now, kLongestSleep));
  }
}

void Membership::save(Done then) {
  // Every save must report its outcome, so these jobs have no key by which one replaces another.
  const auto write = [path = path_, text = state_text(stored_)] {
    replace_file(path, text, Survives::kPowerCut, 0600);
  };
  disk_.run(write, std::move(then));
}

void Membership::record_failure(const Error& error, const Done& done) {
  is_busy_ = false;
  if (std::exchange(failure_, error.what()) != error.what())
    log(Severity::kWarning, "hub: " + failure_);
  timer_.fire_in(kRetry.after(++failures_));
  on_change_();
  if (done) done(error);
}

template <typename Work, typename OnResult>
void Membership::in_background(Work work, OnResult on_result, const Done& done) {
  is_busy_ = true;
  thread_.compute(work, [this, on_result, done](const Outcome& error, const auto& result) {
    is_busy_ = false;
    error ? record_failure(*error, done) : on_result(result);
  });
}

void Membership::join_with_token_file() {
  const auto read = [path = token_file_] {
    const std::string text = read_file(path, kLargestTokenFile);
    return at_place(path, [&] { return JoinToken::parse(text); });
  };
  const auto on_token = [this](const JoinToken& token) {
    // A node that was deleted, or has left, stays out until it is given a new token.
    if (!is_member() && token.id == stored_.spent_token()) {
      timer_.fire_in(kRetry.longest);
    } else {
      send_join_request(context(), token.text(), {}, nullptr);
    }
  };
  in_background(read, on_token, nullptr);
}

void Membership::join(std::vector<std::string> hubs, const std::string& token, const Done& done) {
  const std::string authority = JoinToken::parse(token).authority;
  if (is_member() && authority != fingerprint(stored_.context().authority())) {
    throw failure("this node is in another fleet; run 'allot leave' first");
  }
  if (hubs.empty()) throw bad_input("name the hub, as HOST:PORT");
  if (!hubs_.empty() && hubs != hubs_) {
    throw bad_input("the settings name the hub {}; join that, or change them", hubs_[0]);
  }
  if (is_busy_) throw failure("the agent is already talking to a hub; try again in a moment");
  api::Context wanted = stored_.context();
  wanted.mutable_hubs()->Assign(hubs.begin(), hubs.end());
  send_join_request(std::move(wanted), token, kJoinRetryTime, done);
}

void Membership::send_join_request(api::Context context, const std::string& token,
                                   Duration retry_for, const Done& done) {
  api::JoinRequest request;
  request.set_token(token);
  request.set_name(name_);
  request.mutable_labels()->insert(labels_.begin(), labels_.end());
  if (context.key().empty()) context.set_key(*stored_.mutable_context()->mutable_key() = new_key());
  const auto on_result = [this, done, id = JoinToken::parse(token).id](const api::Context& joined) {
    if (joined.key() != stored_.context().key()) {
      if (done) done(failure("the node has left meanwhile; delete it on the hub"));
      return;
    }
    stored_.Clear();
    stored_.set_spent_token(id);
    store_credentials(joined, done);
    log(Severity::kInfo, "joined the hub at " + joined.hubs(0), {{"ALLOT_EVENT", "Joined"}});
  };
  // The key is saved before it is sent. The hub binds the node's name to it even if the reply is
  // lost, so a retry must use the same key.
  is_busy_ = true;
  save([=, this](const Outcome& error) {
    if (error) return record_failure(*error, done);
    in_background([=] { return api::join_hub(context, request, retry_for); }, on_result, done);
  });
}

void Membership::renew() {
  in_background(
      [old = context()] {
        api::Context renewed = old;
        renewed.set_certificate(api::renew_certificate(old));
        return renewed;
      },
      [this](const api::Context& renewed) {
        if (renewed.key() == stored_.context().key()) store_credentials(renewed, nullptr);
      },
      nullptr);
}

void Membership::store_credentials(const api::Context& context, const Done& done) {
  *stored_.mutable_context() = context;
  validity_ = validity_of(context.certificate());
  failure_.clear();
  failures_ = 0;
  // The delay keeps a node whose clock is far ahead from renewing in a tight loop.
  timer_.fire_in(1s);
  save([done](const Outcome& error) {
    if (error) log(Severity::kError, error->what());
    if (done) done(error);
  });
  on_change_();
}

void Membership::leave(Departure departure, Done done) {
  stored_.clear_context();
  stored_.set_was_deleted(departure == Departure::kDeleted);
  validity_.reset();
  failure_.clear();
  timer_.fire_in(kRetry.longest);
  save(std::move(done));
  on_change_();
}

}  // namespace allot::agent
