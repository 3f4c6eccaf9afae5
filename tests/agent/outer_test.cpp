#include "agent/config/config_sources.h"
#include "agent/config/outer_source.h"
#include "agent/status/idle_estimator.h"
#include "agent/status/usage_history.h"
#include "agent/status/usage_meter.h"
#include "api/agent.pb.h"
#include "api/mesos_resources.h"
#include "cli/recommendation.h"
#include "tests/harness/folder.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

TEST(MesosState, IsRefusedPastAHundredLevelsThoughNotForBracketsInText) {
  const auto refusal = [](const std::string& rest) {
    return refusal_of(
        [&] { api::parse_mesos_state(R"({"resources": {"cpus": 1}, "a": )" + rest + "}"); });
  };
  const auto lists = [](std::size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  EXPECT_EQ(refusal(lists(99)), "");
  EXPECT_NE(refusal(lists(100)), "");
  EXPECT_EQ(refusal(R"("\")" + lists(200) + '"'), "");
}

TEST(OuterAllocatable, EveryFormatGivesTheSameResources) {
  for (const char* text :
       {"cpu=2.5,memory=1Gi", "\xEF\xBB\xBF# mine\r\ncpu = 2500m,\r\nmemory=1Gi,\r\n",
        "cpus(a):2; cpus(b):0.5; mem:1024; ports:[1-2, 5-9]; zones:{a,b};\n",
        R"([{"name": "cpus", "type": "SCALAR", "scalar": {"value": 2.5}, "role": "*"},
            {"name": "mem", "type": "SCALAR", "scalar": {"value": 1024}},
            {"name": "mem", "type": "SCALAR", "scalar": {"value": 9}, "revocable": {}}])"}) {
    EXPECT_EQ(format_resources(api::parse_allocatable_file(text)), "cpu=2500m,memory=1Gi") << text;
  }
  EXPECT_EQ(
      format_resources(api::parse_mesos_state(
          R"({"id": 1, "resources": {"cpus": 2, "disk": 1.5, "gpus": 1, "cpus_revocable": 4, "ports": "[1-2]"}})")),
      "cpu=2,ephemeral-storage=1536Ki,mesos.apache.org/gpus=1");
}

TEST(OuterAllocatable, ARefusalNeverQuotesTheText) {
  for (const std::string& text :
       {std::string("secret"), std::string("secret=1"), std::string("cpu=secret"),
        std::string("cpus:secret"), std::string("secret:x:0:0"), std::string(R"([{"secret"}])"),
        std::string("secret!:1"), std::string("mem:1e300"), std::string("cpus:-1"),
        std::string("memory:1024"), std::string("ports:[1-2]"), std::string("\n"),
        std::string(60'000, '['), "secret" + std::string(70'000, ' ')}) {
    const std::string message = refusal_of([&] { api::parse_allocatable_file(text); });
    EXPECT_THAT(message, testing::AllOf(testing::Ne(""), testing::Not(HasSubstr("secret"))))
        << text.substr(0, 20);
  }
}

TEST(Sources, ALabelShowsNoCredential) {
  EXPECT_EQ(source_label("http://me:secret@host/state?token=secret"), "http://host/state");
  EXPECT_EQ(source_label("http://host/state?user=a@b&token=secret"), "http://...");
  EXPECT_THAT(refusal_of([] {
                build_settings({{"allocatableFrom", "", "me:secret@host/state", ""}});
              }),
              testing::AllOf(HasSubstr("http://"), testing::Not(HasSubstr("secret"))));
}

api::SetRequest set_request(const char* resources, const char* ttl, const char* evict_after = "") {
  api::SetRequest request;
  request.set_resources(resources);
  request.set_ttl(ttl);
  request.set_evict_after(evict_after);
  return request;
}

TEST(Overrides, MergeByResourceAndExpireOneByOne) {
  const WallTime start{1000h};
  ConfigSources sources{.local = {{"allocatable", "cpu", "8", "file"}}};
  const auto allocatable = [&] {
    return format_resources(amounts_of(sources.build().policy.allocatable));
  };
  sources.set(set_request("mem:1024", ""), start);
  sources.set(set_request("cpus:2;mem:512;gpus:0", "60s"), start);
  EXPECT_FALSE(sources.drop_expired(start + 59s));
  EXPECT_EQ(allocatable(), "cpu=2,memory=512Mi");
  EXPECT_TRUE(sources.drop_expired(start + 60s));
  EXPECT_EQ(allocatable(), "cpu=8,memory=1Gi");
}

TEST(Overrides, RenewingALeaseKeepsTheEvictionDeadlineButANewValueClearsIt) {
  const WallTime start{1000h};
  ConfigSources sources;
  sources.set(set_request("mem:1024", "20s", "30s"), start);
  sources.set(set_request("mem:1024", "20s", "30s"), start + 10s);
  sources.set(set_request("cpus:1", ""), start + 10s);
  EXPECT_EQ(sources.evict_at, start + 30s);
  sources.set(set_request("mem:512", "20s"), start + 20s);
  EXPECT_EQ(sources.evict_at, std::nullopt);
}

TEST(IdleEstimator, FallsAtOnceRisesSlowlyAndStaysWithinAllocatable) {
  IdleEstimator estimator;
  Instant now{1h};
  const auto idle = [&](Amount used, Duration later) {
    estimator.observe({{kMemory, used}}, now += later);
    return estimator.offer({{kMemory, 1600_MiB}}, {{kMemory, 1_GiB}}, 10)[kMemory];
  };
  EXPECT_EQ(idle(100_MiB, 15s), 1_GiB);
  EXPECT_EQ(idle(1120_MiB, 15s), 320_MiB);
  EXPECT_LT(idle(100_MiB, 15s), 420_MiB);
  EXPECT_EQ(idle(100_MiB, 20min), 1_GiB);
}

TEST(History, IsBoundedSurvivesARestartAndCoversThePeak) {
  const Folder state;
  EventLoop loop;
  WallTime now{1000h};
  {
    BackgroundThread disk{loop};
    UsageHistory history{disk, state.path()};
    history.record({{kMemory, 9_GiB}}, 15s, now);
    EXPECT_THAT(cli::recommend(history.periods()).message(), HasSubstr("too little history"));
    for (int period = 0; period < 700; ++period) {
      const bool busy = period == 600;
      history.record({{kCpu, busy ? 4_cpus : 200_mcpu},
                      {kMemory, busy ? 1_GiB : 300_MiB},
                      {kPid, Amount{800}}},
                     30min, now += 30min);
    }
    history.save();
  }
  BackgroundThread disk{loop};
  const UsageHistory history{disk, state.path()};
  EXPECT_EQ(history.periods().periods_size(), 14 * 48);
  EXPECT_EQ(
      format_resources(api::from_quantities(cli::recommend(history.periods()).system_reserved())),
      "cpu=250m,memory=1280Mi,pid=1600");
}

}  // namespace
}  // namespace allot::agent
