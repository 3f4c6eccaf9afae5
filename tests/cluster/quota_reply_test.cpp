#include "cluster/quota/quota_reply.h"

#include "tests/harness/folder.h"

namespace allot::cluster {
namespace {

using testing::HasSubstr;

std::string memory_in(const std::string& reply, const std::string& unit = "") {
  const auto tenants = parse_quota_reply(reply, unit);
  return tenants.at(0).name() + " " + tenants.at(0).hard().at("memory");
}

TEST(QuotaReply, TakesEachShape) {
  EXPECT_EQ(memory_in(R"({"t": {"hard": {"cpu": 2, "memory": "2Gi"}}})"), "t 2Gi");
  EXPECT_EQ(memory_in(R"([{"t": {"hard": {"mem": "2Gi"}}}])"), "t 2Gi");
  EXPECT_EQ(memory_in(R"([{"name": "t", "hard": {"mem": 2048}}])", "Mi"), "t 2Gi");
  EXPECT_EQ(memory_in("\xef\xbb\xbf{\"t\":\r\n\t{\"hard\":{\"mem\":2}}}\r\n", "Gi"), "t 2Gi");
  const auto ranged = parse_quota_reply(
      R"({"t": {"hard": {"cpu": 2}, "limitRange": {"max": {"mem": 512}}}})", "Mi");
  EXPECT_EQ(ranged.at(0).limit_range().max().at("memory"), "512Mi");
}

TEST(QuotaReply, RefusesWhatIsAmbiguousOrNotWhole) {
  for (const auto& entry : std::map<std::string, std::string>{
           {R"({"t": {"hard": {"memory": 2048}}})", "ambiguous"},
           {R"({"t": {"hard": {"memory": "1Gi", "mem": "2Gi"}}})", "keep one"},
           {R"({"t": {"hard": {"cpu": -1}}})", "negative"},
           {R"({"t": {"hard": {}}})", "missing or empty"},
           {R"([{"t": {"hard": {"cpu": 1}}}, {"t": {"hard": {"cpu": 2}}}])", "twice"},
           {R"({"t": {"hard": {"cpu": 1}, "maxPriority": 9}})", "only in the Tenant"},
           {"<html>Bad Gateway</html>", "not one whole"},
           {"", "not one whole"}}) {
    EXPECT_THAT(refusal_of([&] { parse_quota_reply(entry.first, ""); }), HasSubstr(entry.second));
  }
}

}  // namespace
}  // namespace allot::cluster
