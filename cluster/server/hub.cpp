#include "cluster/server/hub.h"

#include <systemd/sd-daemon.h>

#include "cluster/store/records.h"
#include "cluster/web/view.h"
#include "lib/log/log.h"

namespace allot::cluster {
namespace {

constexpr Duration kTick = std::chrono::seconds{1};
constexpr Duration kRefreshEvery = std::chrono::hours{24};

Writes founding_records() {
  api::StoredAuthority authority;
  authority.set_key(new_key());
  authority.set_certificate(Authority::certify_itself(authority.key()));
  return {{kFormatKey, std::to_string(kStoreFormat)},
          {kAuthorityKey, authority.SerializeAsString()}};
}

}  // namespace

Hub::Hub(EventLoop& loop, HubOptions options, std::unique_ptr<Store> store)
    : loop_(loop),
      options_(std::move(options)),
      store_(std::move(store)),
      guard_(loop),
      tick_(loop, [this] { tick(); }),
      refresh_(loop, [this] {
        refresh_.fire_in(kRefreshEvery);
        keep_admin_context(options_.data_dir, options_.advertise, *authority_);
      }) {
  if (!options_.http.empty()) {
    const auto make_view = [this]() -> std::optional<api::FleetView> {
      if (!leader_) return std::nullopt;
      return view_of(leader_->fleet, leader_->source_statuses());
    };
    const Outcome error = outcome_of([&] { site_.emplace(loop, options_.http, make_view); });
    if (error) throw failure("--http: {}", error->what());
  }
  tick_.fire_in({});
}

Hub::~Hub() {
  site_.reset();
  leader_.reset();
  store_thread_.run([this] { store_->resign(); });
}

void Hub::tick() {
  if (leader_) {
    tick_.fire_in(kTick);
    if (!store_->leads()) step_down(denied("its lease in etcd has lapsed"));
    return;
  }
  store_thread_.compute([this] { return campaign(); },
                        [this](const Outcome& /*error*/, const Standing& found) { take(found); });
}

Hub::Standing Hub::campaign() {
  Standing standing;
  try {
    standing.other_leader = store_->claim(options_.advertise);
    if (!standing.other_leader) {
      standing.records = store_->read_all();
      if (standing.records->empty()) {
        store_->write(founding_records());
        standing.records = store_->read_all();
      }
    }
    standing.authority = store_->read(kAuthorityKey);
  } catch (const Error& error) {
    store_->resign();
    return {.problem = error};
  }
  return standing;
}

void Hub::take(const Standing& standing) {
  tick_.fire_in(kTick);
  other_leader_ = standing.other_leader.value_or("");
  try {
    // Only etcd may be away, or led by another, when a hub starts.
    if (!options_.etcd && standing.other_leader)
      throw failure("another hub is using {}", options_.data_dir);
    if (!options_.etcd && standing.problem && !has_led_) throw Error{*standing.problem};
    if (standing.records) check_format(*standing.records);
    if (standing.authority) serve_as(*standing.authority);
    if (standing.records) {
      leader_.emplace(
          loop_, options_, *authority_, *standing.records, *store_, store_thread_,
          [this](const Error& cause) { guard_.post([this, cause] { step_down(cause); }); });
      has_led_ = true;
    }
  } catch (const std::exception& error) {
    fatal_ = failure("{}", error.what());
    return;
  }
  const std::string state = leader_            ? "leading, on " + options_.listen
                            : standing.problem ? standing.problem->what()
                                               : "standing by; the leader is " + other_leader_;
  if (std::exchange(last_said_, state) == state) return;
  log(standing.problem ? Severity::kError : Severity::kInfo, state);
  sd_notifyf(0, "STATUS=%s", state.c_str());
}

void Hub::serve_as(const std::string& stored_authority) {
  const auto stored = parse_record<api::StoredAuthority>(kAuthorityKey, stored_authority);
  if (authority_ && authority_->certificate() == stored.certificate()) return;
  authority_.emplace(stored.certificate(), stored.key());
  const std::string key = new_key();
  const TlsIdentity own{stored.certificate(), authority_->sign_server(signing_request(key)), key};
  server_.emplace(loop_, Endpoint{options_.listen, own},
                  [this](const CallHandle& call) { handle(call); });
  keep_admin_context(options_.data_dir, options_.advertise, *authority_);
  refresh_.fire_in(kRefreshEvery);
}

void Hub::step_down(const Error& cause) {
  if (!leader_) return;
  leader_.reset();
  last_said_.clear();
  log(Severity::kError, fmt::format("no longer leading: {}", cause.what()));
  store_thread_.run([this] { store_->resign(); });
  tick_.fire_in(kTick);
}

void Hub::handle(const CallHandle& call) {
  if (leader_ && store_->leads()) {
    leader_->serve(call);
  } else {
    call->redirect("does not lead", leader_ ? "" : other_leader_);
  }
}

}  // namespace allot::cluster
