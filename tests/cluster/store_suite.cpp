// What every Store promises. Usage: store_tests ETCD-URL

#include <fmt/format.h>

#include <future>

#include "cluster/store/etcd_client.h"
#include "cluster/store/store.h"
#include "tests/harness/folder.h"

namespace allot::cluster {
namespace {

std::string etcd_url;

class AnyStore : public testing::TestWithParam<std::string> {
 protected:
  // Each one is of the same state.
  std::unique_ptr<Store> open() const {
    return GetParam() == "sqlite" ? open_sqlite_store(folder_.path())
                                  : open_etcd_store({{etcd_url}, folder_.path()});
  }
  std::unique_ptr<Store> lead() const {
    auto store = open();
    EXPECT_EQ(store->claim("first"), std::nullopt);
    return store;
  }

 private:
  Folder folder_;
};

TEST_P(AnyStore, KeepsAnyBytesAndDeletes) {
  const std::string bytes{"\0\xff'\"", 4};
  lead()->write({{"a", bytes}, {"b/'; --", ""}, {"c", "gone soon"}});
  lead()->write({{"c", std::nullopt}, {"never there", std::nullopt}});
  EXPECT_EQ(open()->read_all(), (Records{{"a", bytes}, {"b/'; --", ""}}));
  EXPECT_EQ(open()->read("a"), bytes);
  EXPECT_EQ(open()->read("c"), std::nullopt);
}

TEST_P(AnyStore, HasOneWriterAtATime) {
  const auto first = lead();
  const auto second = open();
  EXPECT_NE(second->claim("second"), std::nullopt);
  EXPECT_TRUE(first->leads() && !second->leads());
  EXPECT_NE(refusal_of([&] { second->write({{"a", "second"}}); }), "");
  first->write({{"a", "first"}});
  first->resign();
  EXPECT_EQ(second->claim("second"), std::nullopt);
  EXPECT_NE(refusal_of([&] { first->write({{"a", "late"}}); }), "");
  EXPECT_EQ(second->read("a"), "first");
}

// Far more operations and bytes than etcd takes in one transaction.
TEST_P(AnyStore, ShowsALargeWriteWholeOrNotAtAll) {
  const auto store = lead();
  const auto write_all = [&](char letter) {
    Writes writes;
    for (int key = 0; key < 1500; ++key) writes[fmt::format("{}", key)] = std::string(2000, letter);
    store->write(writes);
  };
  write_all('a');
  auto writing = std::async(std::launch::async, write_all, 'b');
  const auto reader = open();
  for (bool was_done = false; !was_done;) {
    was_done = writing.wait_for(std::chrono::seconds{0}) == std::future_status::ready;
    const Records seen = reader->read_all();
    ASSERT_EQ(seen.size(), 1500);
    const char letter = was_done ? 'b' : seen.at("0")[0];
    for (const auto& [key, value] : seen) ASSERT_EQ(value[0], letter) << key;
  }
  writing.get();
}

TEST(EtcdStore, RefusesAWriterThatHasNotNoticedItsSuccessor) {
  const EtcdSettings settings{{etcd_url}, "/fenced"};
  const auto first = open_etcd_store(settings);
  const auto second = open_etcd_store(settings);
  ASSERT_EQ(first->claim("first"), std::nullopt);
  etcd::Range leader;
  leader.set_key("/fenced/leader");
  EtcdClient{settings, std::chrono::seconds{30}}.call("kv/deleterange", leader, {});
  ASSERT_EQ(second->claim("second"), std::nullopt);
  EXPECT_TRUE(first->leads());
  EXPECT_EQ(refusal_of([&] { first->write({{"a", "late"}}); }), "this hub no longer leads");
  EXPECT_EQ(second->read_all(), Records{});
}

INSTANTIATE_TEST_SUITE_P(Stores, AnyStore, testing::Values("sqlite", "etcd"));

}  // namespace
}  // namespace allot::cluster

int main(int count, char** words) {
  testing::InitGoogleTest(&count, words);
  if (count != 2) return 2;
  allot::cluster::etcd_url = words[1];
  return RUN_ALL_TESTS();
}
