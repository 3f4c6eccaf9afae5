#include "tests/harness/test_node.h"

#include <fcntl.h>

#include "agent/local_service.h"
#include "agent/workloads/requests.h"
#include "api/json.h"
#include "lib/tls/secrets.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;

constexpr const char* kBaseSettings = R"(
preset: none
systemReserved: {memory: 1948Mi}
evictionHard: {memory.available: 100Mi, nodefs.available: 100Mi}
)";

Arguments arguments_on(const FakeMachine& machine) {
  machine.root().write("/etc/allot/config.d/1-base.yaml", kBaseSettings);

  return {{"allotd", "", "", settings_flags()},
          {"--config-dir", machine.root().path() + "/etc/allot/config.d", "--state-dir",
           machine.state_dir(), "--run-dir", machine.run_dir()}};
}

std::string service_of(const std::string& name) {
  return name.ends_with(".service") ? name : run_unit(name, "service");
}

}  // namespace

TestNode::TestNode(const std::string& settings, Start start) : arguments_(arguments_on(machine)) {
  write_settings(settings);
  if (start == Start::kNow) start_agent();
}

TestNode::~TestNode() = default;

void TestNode::write_settings(const std::string& settings) const {
  machine.root().write("/etc/allot/config.d/2-test.yaml", settings);
}

void TestNode::start_agent() {
  agent_.reset();
  loop_ = std::make_unique<EventLoop>(clock);
  systemd.connect(*loop_);
  machine.update();
  agent_ = std::make_unique<Agent>(*loop_, Host{machine.machine(), true}, systemd, arguments_);
  service_ = local_service(*agent_);
  advance(1s);
}

void TestNode::stop_agent() { agent_->stop(); }

// The machine changes only while the agent's threads are idle, so every story replays exactly.
void TestNode::run_until_idle() {
  do {
    loop_->run_until_idle();
    machine.update();
  } while (systemd.collect_ended_units());
}

void TestNode::advance(Duration time) {
  const Instant end = clock.now() + time;
  machine.update();
  for (run_until_idle(); clock.now() < end; run_until_idle())
    clock.set(std::clamp(loop_->next_timer(), clock.now(), end));
}

std::shared_ptr<FakeCall> TestNode::call(const std::string& method,
                                         const google::protobuf::Message& request) {
  auto made = std::make_shared<FakeCall>("/allot.v1.Agent/" + method, request.SerializeAsString());
  service_(made);
  return made;
}

std::shared_ptr<FakeCall> TestNode::begin_run(const std::string& name, const RunOptions& options) {
  api::RunRequest request;
  request.set_name(name);
  request.set_token(digest(fmt::format("{} {}", name, options.request)).substr(0, 16));
  *request.mutable_requests() = api::to_quantities(parse_resources(options.request));
  *request.mutable_limits() = api::to_quantities(parse_resources(options.limit));
  request.set_priority(options.priority);
  request.set_wait_for_room(options.wait_for_room);
  request.set_uid(::getuid());
  request.set_gid(::getgid());
  request.mutable_service()->set_executable("/bin/job");
  request.mutable_service()->add_arguments("job");
  request.mutable_service()->set_directory("/");
  return call("Run", request);
}

std::string TestNode::run(const std::string& name, const RunOptions& options) {
  const auto made = begin_run(name, options);
  advance(1s);
  return made->result();
}

std::string TestNode::stop(const std::string& name) {
  api::StopRequest request;
  request.set_name(name);
  const auto made = call("Stop", request);
  advance(1s);
  return made->result();
}

std::string TestNode::set_allocatable(const char* resources, const char* evict_after) {
  api::SetRequest request;
  *request.mutable_allocatable() = api::to_quantities(parse_resources(resources));
  request.set_evict_after(evict_after);
  const auto made = call("Set", request);
  advance(1s);
  return made->result();
}

bool TestNode::is_running(const std::string& name) const {
  return systemd.has_unit(service_of(name)) &&
         machine.processes.contains(systemd.cgroup_of(service_of(name)));
}

FakeMachine::Processes& TestNode::processes(const std::string& name) {
  return machine.processes.at(systemd.cgroup_of(service_of(name)));
}

void TestNode::grow(const std::string& name, Amount memory, Amount per_second) {
  const Amount step = per_second.percent(10);
  for (Amount grown; grown < memory && is_running(name); grown += step) {
    processes(name).memory += step;
    advance(100ms);
  }
}

void TestNode::fill_scratch(const std::string& name, Amount bytes) {
  const std::vector<std::string> all = scratch_directories();
  const auto own =
      std::ranges::find_if(all, [&](const auto& one) { return one.starts_with(service_of(name)); });
  ASSERT_NE(own, all.end());
  for (Amount written; written < bytes && is_running(name); written += 10_MiB) {
    const std::string path =
        fmt::format("{}/scratch/{}/{}", machine.state_dir(), *own, ++files_written_);
    const Descriptor file{::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)};
    ASSERT_EQ(::posix_fallocate(file.get(), 0, (10_MiB).count()), 0);
    advance(500ms);
  }
}

api::NodeStatus TestNode::status() const {
  api::NodeStatus status;
  api::from_json(read_file(api::status_file_path(machine.run_dir())), status);
  return status;
}

std::string TestNode::condition(ConditionType type) const {
  const api::NodeStatus last = status();
  const api::Condition& found = *api::find_condition(last, type);
  return found.status() + (found.reason().empty() ? "" : ": " + found.reason());
}

std::string TestNode::message(ConditionType type) const {
  return api::find_condition(status(), type)->message();
}

api::Event TestNode::last_event() {
  const auto list = call("ListEvents")->last_reply<api::EventList>();
  return list.items().empty() ? api::Event{} : *list.items().rbegin();
}

std::vector<std::string> TestNode::events() {
  std::vector<std::string> lines;
  for (const auto list = call("ListEvents")->last_reply<api::EventList>();
       const auto& one : list.items()) {
    lines.push_back(fmt::format("{} {}{}{}", one.type(), one.workload(),
                                one.workload().empty() ? "" : " ", one.signal()));
  }
  return lines;
}

Amount TestNode::slice_limit(const std::string& file, const std::string& cgroup) const {
  return machine.machine().cgroup(cgroup).amount(file).value_or(Amount::unlimited());
}

std::vector<std::string> TestNode::scratch_directories() const {
  return list_folder(machine.state_dir() + "/scratch");
}

}  // namespace allot::agent
