#pragma once

#include "agent/config/settings.h"

namespace allot::agent {

// A KubeletConfiguration under which kubelet reports the same allocatable. It spells out zeros and
// thresholds that are off, since a drop-in is merged over kubelet's main file.
std::string kubelet_drop_in(const Settings& settings, const Breakdown& breakdown);

}  // namespace allot::agent
