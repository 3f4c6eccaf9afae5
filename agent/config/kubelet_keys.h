#pragma once

#include <span>
#include <string_view>

namespace allot::agent {

// The top-level keys of a KubeletConfiguration, past and present.
std::span<const std::string_view> kubelet_keys();

}  // namespace allot::agent
