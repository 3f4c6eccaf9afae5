#include "agent/fleet/envoy.h"

#include "agent/state_file.h"
#include "api/json.h"
#include "settings/basis.h"
#include "settings/hub_settings.h"
#include "systemd/journal.h"

namespace allot {

Envoy::Envoy(const Parts& parts, std::function<void(const Settings&)> try_out, Action on_change)
    : parts_(parts),
      try_out_(std::move(try_out)),
      on_change_(std::move(on_change)),
      path_(parts.places.state_dir + "/bundle.json"),
      mailbox_(parts.loop),
      membership_(parts.loop, parts.places.state_dir, parts.disk, on_change_) {
  load_state(path_, stored_);
  stored_.clear_format_version();
  saved_ = canonical_bytes(stored_);
  orders_ = orders_of(stored_.bundle());
  for (const auto& entry : stored_.kept())
    acceptances_[entry.replica().workload()] = {Order::read(entry)};
  acknowledged_.set_serial(stored_.bundle().serial());
  acknowledged_.set_hash(stored_.bundle().hash());
}

void Envoy::start() {
  if (!stored_.bundle().settings().empty() && stored_.settings_refusal().empty()) take_settings();
}

void Envoy::join(std::vector<std::string> hubs, const std::string& token, const Done& done) {
  membership_.join(std::move(hubs), token, done);
}

void Envoy::leave(Done done) {
  take({});
  membership_.leave(Departure::kLeft, std::move(done));
}

void Envoy::hear(const api::HubMessage& message) {
  if (!membership_.is_member()) return;
  if (message.deleted()) {
    log(Severity::kWarning,
        "the hub has deleted this node; its replicas stop, and its settings stay",
        {{"ALLOT_EVENT", "Deleted"}});
    api::Bundle settings_only;
    *settings_only.mutable_settings() = stored_.bundle().settings();
    take(settings_only);
    membership_.leave(Departure::kDeleted, [](const Outcome& /*error*/) {});
  } else if (message.has_bundle() && message.bundle().serial() > stored_.bundle().serial()) {
    take(message.bundle());
  }
}

void Envoy::take_settings() {
  try {
    const Assignments settings = from_texts(stored_.bundle().settings());
    check_hub_may_set(settings);
    parts_.desk.take_from_hub(settings, try_out_);
  } catch (const Error& error) {
    stored_.set_settings_refusal(error.what());
    log(Severity::kError, fmt::format("refusing the hub's settings: {}", error.what()),
        {{"ALLOT_EVENT", "SettingsRefused"}});
  }
}

void Envoy::take(const api::Bundle& bundle) {
  if (bundle.hash() != stored_.bundle().hash()) ++received_;
  *stored_.mutable_bundle() = bundle;
  stored_.clear_settings_refusal();
  take_settings();
  orders_ = orders_of(bundle);
  is_reviewed_ = false;
  on_change_();
}

void Envoy::review(const Room& room, bool confines) {
  local_ = room.requested;
  confines_ = confines;
  is_reviewed_ = true;
  const Settings& settings = parts_.desk.settings();
  acceptances_ =
      accept(orders_, acceptances_, room, [&](const Order& order) -> std::optional<std::string> {
        const std::string& user = order.entry.replica().user();
        if (order.runs() && !confines) return "this node only reports, and runs no command";
        if (!order.runs() || user.empty() || settings.replica_users.contains(user))
          return std::nullopt;
        return fmt::format("the user {} is not in this node's replicaUsers", quote(user));
      });
  save();
  if (!runner_ && parts_.can_enforce) {
    runner_.emplace(parts_.loop, parts_.places, parts_.manager, parts_.launcher, parts_.events,
                    on_change_);
  }
  if (runner_) runner_->run(acceptances_, settings.workload_slice.value, monotonic_now());
}

void Envoy::save() {
  stored_.clear_kept();
  for (const auto& [workload, acceptance] : acceptances_) {
    if (acceptance.kept.count() > 0) *stored_.add_kept() = acceptance.kept.entry;
  }
  std::string bytes = canonical_bytes(stored_);
  if (bytes == saved_) return;
  saved_ = std::move(bytes);
  // A full disk must not make the node deaf, so a failed save is acknowledged too.
  const auto acknowledge =
      mailbox_.guard([this, serial = stored_.bundle().serial(), hash = stored_.bundle().hash()] {
        acknowledged_.set_serial(serial);
        acknowledged_.set_hash(hash);
        on_change_();
      });
  save_state(
      parts_.disk, path_, std::make_shared<api::StoredBundle>(stored_),
      [&loop = parts_.loop, acknowledge](const Outcome& /*error*/) { loop.post(acknowledge); });
}

std::vector<Workload> Envoy::reservations() const {
  std::vector<Workload> reserved;
  for (const auto& [name, acceptance] : acceptances_) {
    Order missing = acceptance.kept;
    if (missing.runs() && runner_ && runner_->sets().contains(name)) {
      const ReplicaSet& set = runner_->sets().at(name);
      missing.entry.set_count(std::max<std::int64_t>(missing.count() - set.taken(), 0));
    }
    if (missing.count() == 0) continue;
    Booking booking{missing.total(), missing.entry.replica().priority()};
    booking.requests.erase(kPods);
    if (missing.runs()) booking.replica_hash = missing.entry.replica_hash();
    reserved.push_back({.name = name, .booking = booking, .replicas = missing.count()});
  }
  return reserved;
}

std::optional<Shortfall> Envoy::problem() const {
  if (const auto problem = membership_.problem()) return Shortfall{"NotJoined", *problem};
  if (!link_) return Shortfall{"Unreachable", "it has not dialled yet"};
  if (!link_->problem()) return std::nullopt;
  return Shortfall{link_->problem()->fault() == Fault::kFailed ? "Unreachable" : "Refused",
                   fmt::format("{}; the node runs by its last bundle", link_->problem()->what())};
}

void Envoy::describe(api::NodeStatus& status) const {
  if (!membership_.is_member()) return;
  *status.mutable_bundle() = acknowledged_;
  status.mutable_bundle()->set_received(received_);
}

void Envoy::connect() {
  const api::Context context = membership_.context();
  const std::vector<std::string> hubs{context.hubs().begin(), context.hubs().end()};
  const TlsIdentity identity{context.authority(), context.certificate(), context.key()};
  // A refusal may have been settled by joining again.
  const bool is_settled =
      link_ && link_->problem() && identity.certificate != linked_as_.certificate;
  if (link_ && (hubs != link_->hubs() || identity.key != linked_as_.key ||
                identity.authority != linked_as_.authority || is_settled)) {
    link_.reset();
  }
  linked_as_ = identity;
  if (link_) return link_->set_identity(identity);
  if (!dialer_)
    dialer_.emplace([&loop = parts_.loop](Action action) { loop.post(std::move(action)); });
  link_.emplace(
      parts_.loop, *dialer_, hubs, identity, [this](const auto& message) { hear(message); },
      on_change_);
}

void Envoy::report(const api::NodeStatus& status, const Capacity& capacity) {
  const Settings& settings = parts_.desk.settings();
  membership_.configure(settings, status.name());
  if (!membership_.is_member()) link_.reset();
  // A report must say all that came of the bundle that it names, and nothing of another.
  const bool is_whole = is_reviewed_ && acknowledged_.serial() == stored_.bundle().serial();
  if (link_ && !is_whole && !holds(status, "Ready")) link_->report_conditions(status);
  if (!membership_.is_member() || !is_whole) return;
  connect();
  api::NodeReport report;
  *report.mutable_status() = status;
  report.mutable_status()->clear_workloads();
  report.set_settings_refusal(stored_.settings_refusal());
  const ReplicaSets none;
  describe_replicas(orders_, acceptances_, runner_ ? runner_->sets() : none, monotonic_now(),
                    report);
  *report.mutable_requested_locally() = to_quantities(local_);
  report.set_runs_commands(confines_);
  report.mutable_users()->Add(settings.replica_users.begin(), settings.replica_users.end());
  *report.mutable_basis() = basis_of(capacity, parts_.desk.own_assignments());
  link_->report(std::move(report));
}

}  // namespace allot
