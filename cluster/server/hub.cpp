#include "cluster/server/hub.h"

#include <systemd/sd-daemon.h>

#include "cluster/store/records.h"
#include "cluster/web/view.h"
#include "lib/log/log.h"

namespace allot::cluster {
namespace {

constexpr Duration kTick = std::chrono::seconds{1};
constexpr Duration kRefreshEvery = std::chrono::hours{24};

Writes initial_records() {
  api::StoredAuthority authority;
  authority.set_key(new_key());
  authority.set_certificate(Authority::self_signed_certificate(authority.key()));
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
  store_thread_.compute(
      [this] { return campaign(); },
      [this](const Outcome& /*error*/, const CampaignResult& found) { on_campaign_result(found); });
}

Hub::CampaignResult Hub::campaign() {
  CampaignResult result;
  try {
    result.other_leader = store_->claim(options_.advertise);
    if (!result.other_leader) {
      result.records = store_->read_all();
      if (result.records->empty()) {
        store_->write(initial_records());
        result.records = store_->read_all();
      }
    }
    result.authority = store_->read(kAuthorityKey);
  } catch (const Error& error) {
    store_->resign();
    return {.problem = error};
  }
  return result;
}

void Hub::on_campaign_result(const CampaignResult& result) {
  tick_.fire_in(kTick);
  other_leader_ = result.other_leader.value_or("");
  try {
    // With etcd, a hub waits for an unreachable store or another leader. With SQLite, either is
    // fatal at the start.
    if (!options_.etcd && result.other_leader)
      throw failure("another hub is using {}", options_.data_dir);
    if (!options_.etcd && result.problem && !has_led_) throw Error{*result.problem};
    if (result.records) check_format(*result.records);
    if (result.authority) serve_as(*result.authority);
    if (result.records) {
      leader_.emplace(
          loop_, options_, *authority_, *result.records, *store_, store_thread_,
          [this](const Error& cause) { guard_.post([this, cause] { step_down(cause); }); });
      has_led_ = true;
    }
  } catch (const std::exception& error) {
    fatal_ = failure("{}", error.what());
    return;
  }
  const std::string state = leader_          ? "leading, on " + options_.listen
                            : result.problem ? result.problem->what()
                                             : "standing by; the leader is " + other_leader_;
  if (std::exchange(last_logged_, state) == state) return;
  log(result.problem ? Severity::kError : Severity::kInfo, state);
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
  last_logged_.clear();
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
