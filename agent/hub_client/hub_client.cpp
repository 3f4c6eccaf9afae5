#include "agent/hub_client/hub_client.h"

#include <sys/inotify.h>

#include "agent/config/breakdown_inputs.h"
#include "agent/config/hub_settings.h"
#include "agent/workloads/requests.h"
#include "api/json.h"
#include "lib/log/log.h"

namespace allot::agent {

HubClient::HubClient(const Parts& parts, std::function<void(const Settings&)> validate,
                     Action on_change)
    : parts_(parts),
      validate_(std::move(validate)),
      on_change_(std::move(on_change)),
      path_(parts.state_dir + "/bundle.json"),
      membership_(parts.loop, parts.state_dir, parts.disk, on_change_),
      runner_(parts.loop.clock(), parts.launcher, parts.state_dir,
              std::bind_front(&EventLog::eviction_of, &parts.events),
              [this] { update_reserved(); }),
      runner_timer_(parts.loop, on_change_) {
  load_state(path_, stored_);
  stored_.clear_format_version();
  saved_bytes_ = api::canonical_bytes(stored_);
  desired_ = desired_in(stored_.bundle());
  for (const auto& entry : stored_.kept())
    admitted_[entry.replica().workload()] = {DesiredReplicas::read(entry)};
  acknowledged_.set_serial(stored_.bundle().serial());
  acknowledged_.set_hash(stored_.bundle().hash());
}

void HubClient::start() {
  if (!parts_.host.inability()) runner_.adopt_running();
  update_reserved();
  if (!stored_.bundle().settings().empty() && stored_.settings_refusal().empty()) apply_settings();
}

void HubClient::leave(Done done) {
  apply_bundle({});
  membership_.leave(Departure::kLeft, std::move(done));
}

void HubClient::on_message(const api::HubMessage& message) {
  if (!membership_.is_member()) return;
  if (message.deleted()) {
    log(Severity::kWarning,
        "the hub has deleted this node; its replicas stop, and its settings stay",
        {{"ALLOT_EVENT", "Deleted"}});
    api::Bundle settings_only;
    *settings_only.mutable_settings() = stored_.bundle().settings();
    apply_bundle(settings_only);
    membership_.leave(Departure::kDeleted, [](const Outcome& /*error*/) {});
  } else if (message.has_bundle() && message.bundle().serial() > stored_.bundle().serial()) {
    apply_bundle(message.bundle());
  }
}

void HubClient::apply_settings() {
  try {
    const Assignments settings = from_texts(stored_.bundle().settings());
    check_hub_may_set(settings);
    parts_.config.set_from_hub(settings, validate_);
  } catch (const Error& error) {
    stored_.set_settings_refusal(error.what());
    log(Severity::kError, fmt::format("refusing the hub's settings: {}", error.what()),
        {{"ALLOT_EVENT", "SettingsRefused"}});
  }
}

// The settings apply now. The replicas follow in the next reconcile pass.
void HubClient::apply_bundle(const api::Bundle& bundle) {
  if (bundle.hash() != stored_.bundle().hash())
    acknowledged_.set_received(acknowledged_.received() + 1);
  *stored_.mutable_bundle() = bundle;
  stored_.clear_settings_refusal();
  apply_settings();
  desired_ = desired_in(bundle);
  is_admission_current_ = false;
  on_change_();
}

void HubClient::reconcile(const std::vector<Workload>& running) {
  const NodeOffer& offer = parts_.allocations.offer();
  const auto refusal = [&](const DesiredReplicas& replicas) -> std::optional<std::string> {
    const std::string& user = replicas.entry.replica().user();
    if (!replicas.runs()) return std::nullopt;
    if (offer.only_reports) return "this node only reports, and runs no command";
    if (user.empty() || parts_.config.settings().replica_users.contains(user)) return std::nullopt;
    return fmt::format("the user {} is not in this node's replicaUsers", quote(user));
  };
  const Availability node = parts_.allocations.availability_for_hub(running);
  requested_locally_ = node.requested;
  admitted_ = admit_replicas(desired_, admitted_, node, refusal);
  is_admission_current_ = true;
  save();
  update_reserved();
  if (parts_.host.inability() || (admitted_.empty() && runner_.sets().empty())) return;

  // systemd deletes a transient unit's file when the unit ends. After a boot, the folder is not
  // there until the first such unit is, so the watch is added in every pass.
  if (!ended_units_) {
    ended_units_.emplace(parts_.loop, IN_DELETE, [this](std::string_view unit) {
      if (workload_name(unit) != unit) on_change_();
    });
  }
  ended_units_->add(systemd::transient_unit_file(parts_.host.machine.path(""), ""));
  const Instant next = runner_.reconcile(admitted_, offer.slice);
  if (next != Instant::max()) runner_timer_.fire_in(next - parts_.loop.now());
}

void HubClient::update_reserved() { parts_.allocations.set_reserved(runner_.reserved(admitted_)); }

void HubClient::save() {
  stored_.clear_kept();
  for (const auto& [workload, admitted] : admitted_) {
    if (admitted.kept.count() > 0) *stored_.add_kept() = admitted.kept.entry;
  }
  std::string bytes = api::canonical_bytes(stored_);
  if (bytes == saved_bytes_) return;
  saved_bytes_ = std::move(bytes);
  // A failed save is acknowledged too. Otherwise a node with a full disk would stop reporting.
  const auto acknowledge = [this, serial = stored_.bundle().serial(),
                            hash = stored_.bundle().hash()](const Outcome& /*error*/) {
    acknowledged_.set_serial(serial);
    acknowledged_.set_hash(hash);
    on_change_();
  };
  save_state(parts_.disk, path_, std::make_shared<api::StoredBundle>(stored_), acknowledge);
}

std::optional<ConditionReason> HubClient::problem() const {
  if (const auto problem = membership_.problem()) return {{reasons::kNotJoined, *problem}};
  if (!connection_) return {{reasons::kUnreachable, "it has not dialled yet"}};
  const Outcome& error = connection_->problem();
  if (!error) return std::nullopt;
  return {{error->kind() == ErrorKind::kFailed ? reasons::kUnreachable : reasons::kRefused,
           fmt::format("{}; the node runs by its last bundle", error->what())}};
}

void HubClient::connect() {
  const api::Context context = membership_.context();
  const std::vector<std::string> hubs{context.hubs().begin(), context.hubs().end()};
  const TlsIdentity identity{context.authority(), context.certificate(), context.key()};
  const TlsIdentity before = std::exchange(connected_as_, identity);
  // A renewed certificate needs no new connection, unless the hub has refused the old one.
  if (connection_ && hubs == connection_->hubs() && identity.key == before.key &&
      identity.authority == before.authority &&
      (!connection_->problem() || identity.certificate == before.certificate)) {
    return connection_->set_identity(identity);
  }
  if (!dialer_) dialer_.emplace(parts_.loop);
  connection_.emplace(parts_.loop, *dialer_, hubs, identity,
                      std::bind_front(&HubClient::on_message, this), on_change_);
}

void HubClient::report(api::NodeStatus& status, const Capacity& capacity) {
  const Settings& settings = parts_.config.settings();
  membership_.configure(settings, status.name());
  if (!membership_.is_member()) return connection_.reset();
  *status.mutable_bundle() = acknowledged_;
  // A report must describe exactly the bundle that it names. Until the newest bundle is admitted
  // and saved, the hub is told only if the node has ceased to be ready.
  if (!is_admission_current_ || acknowledged_.serial() != stored_.bundle().serial()) {
    if (connection_ && !api::is_true(status, kReady)) connection_->report_conditions(status);
    return;
  }
  connect();
  api::NodeReport report;
  *report.mutable_status() = status;
  report.mutable_status()->clear_workloads();
  report.set_settings_refusal(stored_.settings_refusal());
  describe_replicas(desired_, admitted_, runner_.sets(), parts_.loop.now(), report);
  *report.mutable_requested_locally() = api::to_quantities(requested_locally_);
  report.set_runs_commands(!parts_.allocations.offer().only_reports);
  report.mutable_users()->Add(settings.replica_users.begin(), settings.replica_users.end());
  *report.mutable_basis() = breakdown_inputs(capacity, parts_.config.own_assignments());
  connection_->report(std::move(report));
}

}  // namespace allot::agent
