#include "agent/workloads/requests.h"
#include "agent/workloads/workload_lister.h"
#include "lib/files/tree.h"
#include "resources/admission.h"
#include "tests/harness/folder.h"

namespace allot::agent {
namespace {

using testing::HasSubstr;
using testing::Optional;

TEST(Admission, PressureRefusesAsInKubelet) {
  Availability node{{{kMemory, 1_GiB}}, {}, {kMemoryPressure}};
  EXPECT_THAT(admission_refusal(node, {}), Optional(HasSubstr("MemoryPressure")));
  EXPECT_EQ(admission_refusal(node, {{kMemory, 1_MiB}}), std::nullopt);
  node.pressures = {kDiskPressure};
  EXPECT_THAT(admission_refusal(node, {{kMemory, 1_MiB}}), Optional(HasSubstr("DiskPressure")));
  EXPECT_EQ(admission_refusal(node, {}, kCriticalPriority), std::nullopt);
}

TEST(Admission, CountsPodsAndResourcesThatTheNodeLacks) {
  EXPECT_THAT(admission_refusal({{{kPods, Amount{1}}}, {{kPods, Amount{1}}}}, {}),
              Optional(HasSubstr("pods is short by 1")));
  EXPECT_THAT(admission_refusal({}, {{"a.b/c", Amount{2}}}),
              Optional(HasSubstr("a.b/c is short by 2")));
}

TEST(WorkloadLister, FindsServicesAndScopesAtAnyDepthButNoSliceOrUserManager) {
  const Folder root;
  const auto unit = [&](const std::string& path, const char* low, bool populated = true) {
    root.write("/sys/fs/cgroup/w.slice/" + path + "/cgroup.events",
               populated ? "populated 1\n" : "populated 0\n");
    root.write("/sys/fs/cgroup/w.slice/" + path + "/memory.low", low);
  };
  unit("allot-run-web.service", "0");
  root.write("/run/systemd/transient/allot-run-web.service",
             "[Unit]\nDescription=" + describe_requests({{{kCpu, 1_cpus}}, 7, "abcd1234"}) + "\n");
  unit("empty.service", "0", false);
  unit("w-deep.slice/box.scope", "4096");
  unit("w-deep.slice/box.scope/inner.service", "0");
  unit("user@7.service", "1024");
  unit("user@7.service/init.scope", "0");
  unit("user@7.service/app.slice/greedy.service", "999999");
  unit("user@7.service/app.slice/init.scope", "0");
  unit("user@7.service/den.slice", "0");
  root.write("/sys/fs/cgroup/w.slice/user@7.service/den.slice/cgroup.procs", "77\n");

  std::vector<std::string> found;
  for (const Workload& workload : WorkloadLister{cgroups::Machine{root.path()}, "/w.slice"}
                                      .scan(Detail::kRequests)
                                      .workloads) {
    found.push_back(fmt::format("{} {} {}", workload.name,
                                format_resources(workload.declared.resources),
                                workload.declared.priority));
  }
  EXPECT_THAT(found, testing::UnorderedElementsAre("web cpu=1 7", "box.scope memory=4Ki 0",
                                                   "greedy.service memory=1Ki 0", "init.scope  0",
                                                   "den.slice  0"));
}

TEST(WorkloadLister, AUserCannotHideMemoryByRearrangingTheirCgroups) {
  const Folder root;
  const auto write = [&](const std::string& path, const std::string& text) {
    root.write("/sys/fs/cgroup/w.slice/" + path, text);
  };
  const auto holding = [&](const std::string& path, Amount memory) {
    write(path + "/cgroup.events", "populated 1\n");
    write(path + "/memory.current", std::to_string(memory.count()));
    write(path + "/memory.stat", "active_file 0\ninactive_file 0\n");
  };
  holding("user@7.service/no-controller.slice", 1_MiB);
  write("user@7.service/no-controller.slice/cgroup.subtree_control", "pids\n");
  write("user@7.service/no-controller.slice/threaded.slice/cgroup.procs/unreadable", "");
  holding("user@7.service/odd.service", 2_MiB);
  write("user@7.service/odd.service/pids.current/cgroup.events", "");
  holding("user@7.service/init.scope", 300_MiB);
  holding("user@8.service", 4_MiB);
  write("user@8.service/cgroup.stat", "nr_descendants 50000\n");
  holding("user@8.service/one.service", 4_MiB);

  const SliceContents contents =
      WorkloadLister{cgroups::Machine{root.path()}, "/w.slice"}.scan(Detail::kUsage);
  std::vector<std::string> found;
  for (const Workload& one : contents.workloads)
    found.push_back(one.name + " " + format_resources(one.usage));
  EXPECT_THAT(found, testing::UnorderedElementsAre(
                         "no-controller.slice memory=1Mi", "odd.service memory=2Mi",
                         "init.scope memory=300Mi", "user@8.service memory=4Mi"));
  EXPECT_EQ(contents.read_error, std::nullopt);
}

TEST(ScratchDirectories, RemovalFollowsNoLinkAndReachesAnyDepth) {
  const Folder root;
  root.write("/precious/file", "kept");
  std::string deep = "/scratch";
  for (int depth = 0; depth < 600; ++depth) deep += "/d";
  root.write(deep + "/file", "gone");
  std::filesystem::create_directory_symlink(root.path() + "/precious",
                                            root.path() + "/scratch/link");
  remove_tree(root.path() + "/scratch");
  EXPECT_THAT(list_folder(root.path()), testing::ElementsAre("precious"));
  EXPECT_EQ(read_file(root.path() + "/precious/file"), "kept");
}

}  // namespace
}  // namespace allot::agent
