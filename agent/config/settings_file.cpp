#include "agent/config/settings_file.h"

#include <algorithm>

#include "agent/config/keys.h"
#include "api/values.h"
#include "lib/errors/error.h"
#include "lib/text/strings.h"

namespace allot::agent {
namespace {

using Type = YamlNode::Type;

constexpr std::string_view kKubeletKind = "KubeletConfiguration";

// The top-level keys of a KubeletConfiguration, past and present. Any other key is a mistake.
constexpr std::string_view kKubeletKeys =
    "apiVersion kind metadata address allowedUnsafeSysctls authentication authorization "
    "cgroupDriver cgroupRoot cgroupsPerQOS clusterDNS clusterDomain "
    "configMapAndSecretChangeDetectionStrategy containerLogMaxFiles containerLogMaxSize "
    "containerLogMaxWorkers containerLogMonitorInterval containerRuntimeEndpoint contentType "
    "cpuCFSQuota cpuCFSQuotaPeriod cpuManagerPolicy cpuManagerPolicyOptions "
    "cpuManagerReconcilePeriod crashLoopBackOff enableContentionProfiling "
    "enableControllerAttachDetach enableDebugFlagsHandler enableDebuggingHandlers "
    "enableProfilingHandler enableServer enableSystemLogHandler enableSystemLogQuery "
    "enforceNodeAllocatable eventBurst eventRecordQPS evictionHard evictionMaxPodGracePeriod "
    "evictionMinimumReclaim evictionPressureTransitionPeriod evictionSoft evictionSoftGracePeriod "
    "failCgroupV1 failSwapOn featureGates fileCheckFrequency hairpinMode healthzBindAddress "
    "healthzPort httpCheckFrequency imageGCHighThresholdPercent imageGCLowThresholdPercent "
    "imageMaximumGCAge imageMinimumGCAge imagePullCredentialsVerificationPolicy "
    "imageServiceEndpoint iptablesDropBit iptablesMasqueradeBit kernelMemcgNotification "
    "kubeAPIBurst kubeAPIQPS kubeReserved kubeReservedCgroup kubeletCgroups "
    "localStorageCapacityIsolation logging makeIPTablesUtilChains maxOpenFiles "
    "maxParallelImagePulls maxPods memoryManagerPolicy memoryReservationPolicy memorySwap "
    "memoryThrottlingFactor mergeDefaultEvictionSettings nodeLeaseDurationSeconds "
    "nodeStatusMaxImages nodeStatusReportFrequency nodeStatusUpdateFrequency oomScoreAdj podCIDR "
    "podLogsDir podPidsLimit podsPerCore port preloadedImagesVerificationAllowlist "
    "protectKernelDefaults providerID qosReserved readOnlyPort registerNode registerWithTaints "
    "registryBurst registryPullQPS reservedMemory reservedSystemCPUs resolvConf "
    "rotateCertificates runOnce runtimeRequestTimeout seccompDefault serializeImagePulls "
    "serverTLSBootstrap showHiddenMetricsForVersion shutdownGracePeriod "
    "shutdownGracePeriodByPodPriority shutdownGracePeriodCriticalPods singleProcessOOMKill "
    "staticPodPath staticPodURL staticPodURLHeader streamingConnectionIdleTimeout syncFrequency "
    "systemCgroups systemReserved systemReservedCgroup tlsCertFile tlsCipherSuites "
    "tlsCurvePreferences tlsMinVersion tlsPrivateKeyFile topologyManagerPolicy "
    "topologyManagerPolicyOptions topologyManagerScope tracing userNamespaces volumePluginDir "
    "volumeStatsAggPeriod ";

// kubelet takes 0s for its default, and kubeadm writes that.
void replace_zero_transition(Assignment& period) {
  if (at_place(period.source, [&] { return parse_duration(*period.text); }) == Duration{})
    period.text = format_duration(EvictionSettings{}.transition);
}

class DocumentReader {
 public:
  DocumentReader(const std::string& file, Assignments& out) : file_(file), out_(out) {}

  void read_allot_document(const YamlNode& document) {
    std::map<std::string_view, const YamlNode*> seen;
    for (const YamlNode& entry : document.children) {
      const Key& key = at_place(place(entry), [&] { return std::cref(find_key(entry.key)); });
      const auto [first, is_new] =
          seen.emplace(key.alias_of.empty() ? key.name : key.alias_of, &entry);
      if (!is_new) {
        throw bad_input("{}: {} is the same setting as {} on line {}; keep one", place(entry),
                        entry.key, first->second->key, first->second->line);
      }
      read_value(key, entry);
    }
  }

  void read_kubelet_document(const YamlNode& document) {
    // kubelet fills in its default thresholds after the main file and before the drop-ins. So only
    // the first KubeletConfiguration can replace them.
    if (std::ranges::count(out_, kKubeletRead, &Assignment::key) == 0) {
      out_.push_back({kKubeletRead, "", "", place(document)});
      const YamlNode* hard = document.find("evictionHard");
      if (hard != nullptr && hard->type != Type::kNull && !merges_defaults(document)) {
        out_.push_back({kKubeletThresholds, "", "", place(*hard)});
      }
    }
    const std::vector<std::string_view> kubelet_keys = split(kKubeletKeys, " ");
    for (const YamlNode& entry : document.children) {
      const bool is_allot_key = std::ranges::count(all_keys(), entry.key, &Key::name) > 0;
      if (std::ranges::count(kubelet_keys, entry.key) == 0) {
        if (is_allot_key) {
          throw bad_input("{}: {} is allot's own key; put it in a file or document of its own",
                          place(entry), quote(entry.key));
        }
        throw bad_input("{}: unknown key {}; {}", place(entry), quote(entry.key),
                        did_you_mean(entry.key, kubelet_keys));
      }
      if (!is_allot_key) continue;
      if (entry.type == Type::kNull) erase_earlier_values(entry);
      read_value(find_key(entry.key), entry);
      if (entry.key == "evictionPressureTransitionPeriod" && entry.type == Type::kScalar)
        replace_zero_transition(out_.back());
    }
  }

  std::string place(const YamlNode& node) const { return fmt::format("{}:{}", file_, node.line); }

 private:
  bool merges_defaults(const YamlNode& document) const {
    const YamlNode* merge = document.find("mergeDefaultEvictionSettings");
    return merge != nullptr && merge->type != Type::kNull &&
           at_place(place(*merge), [&] { return api::parse_switch(merge->text); });
  }

  // A kubelet drop-in is a merge patch, in which null deletes the key's earlier values. Those from
  // before the first KubeletConfiguration stay.
  void erase_earlier_values(const YamlNode& entry) {
    const auto first = std::ranges::find(out_, kKubeletRead, &Assignment::key);
    out_.erase(std::remove_if(first, out_.end(),
                              [&](const Assignment& earlier) { return earlier.key == entry.key; }),
               out_.end());
  }

  std::string scalar(const Key& key, const YamlNode& node) const {
    if (node.type == Type::kScalar) return std::string(trim(node.text));
    throw bad_input("{}: {} needs a single value here; it is written like {}", place(node),
                    key.name, key.example);
  }

  void read_value(const Key& key, const YamlNode& value) {
    const bool holds_map =
        key.syntax == ValueSyntax::kMap || key.syntax == ValueSyntax::kThresholds;
    if (value.type == Type::kNull) return;
    if (value.type == Type::kMap && holds_map) {
      for (const YamlNode& item : value.children) {
        const auto text =
            item.type == Type::kNull ? std::nullopt : std::optional{scalar(key, item)};
        out_.push_back({std::string(key.name), item.key, text, place(item)});
      }
      return;
    }
    std::string text;
    if (value.type == Type::kList && key.syntax == ValueSyntax::kList) {
      for (const YamlNode& item : value.children) text += scalar(key, item) + ",";
    } else if (value.type == Type::kList && holds_map) {
      throw bad_input("{}: {} takes \"name: value\" lines, not a list; remove the dashes",
                      place(value), key.name);
    } else {
      text = scalar(key, value);
    }
    std::ranges::move(assignments_from_text(key, text, place(value)), std::back_inserter(out_));
  }

  const std::string& file_;
  Assignments& out_;
};

}  // namespace

void read_documents(const std::string& text, const std::string& file, Assignments& assignments) {
  DocumentReader reader{file, assignments};
  const YamlNode* skipped = nullptr;
  bool read_any = false;
  const auto documents = parse_yaml(text, file);
  for (const YamlNode& document : documents) {
    if (document.type == Type::kNull) continue;
    if (document.type != Type::kMap) {
      throw bad_input("{}: {} is not a setting; write \"key: value\", with a space after the colon",
                      reader.place(document), quote(document.text));
    }
    const YamlNode* kind = document.find("kind");
    if (kind == nullptr) {
      reader.read_allot_document(document);
    } else if (kind->text == kKubeletKind) {
      reader.read_kubelet_document(document);
    } else {
      skipped = kind;
      continue;
    }
    read_any = true;
  }
  // Skipping a whole file silently would hide a misspelt kind.
  if (skipped != nullptr && !read_any) {
    throw bad_input("{}: kind {} holds no settings; write \"kind: {}\", or no kind for allot's own",
                    reader.place(*skipped), quote(skipped->text), kKubeletKind);
  }
}

Assignments read_settings(const YamlNode& map, const std::string& file) {
  Assignments assignments;
  DocumentReader{file, assignments}.read_allot_document(map);
  return assignments;
}

}  // namespace allot::agent
