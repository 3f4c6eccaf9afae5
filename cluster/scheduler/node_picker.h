#pragma once

#include <numeric>

#include "cluster/scheduler/layout.h"

namespace allot::cluster {

// Yields 0 to size - 1 once each, in an order that depends on the seed. It stores no list, so
// finding a few nodes among thousands costs only a few steps.
class Permutation {
 public:
  Permutation(std::size_t size, std::uint64_t seed) : size_(size), left_(size) {
    if (size < 2) return;
    at_ = mix_hash(seed, 1) % size;
    stride_ = mix_hash(seed, 2) % size;
    while (std::gcd(stride_, size) != 1) ++stride_;
  }

  std::optional<std::size_t> next() {
    if (left_ == 0) return std::nullopt;
    --left_;
    at_ += stride_;
    if (at_ >= size_) at_ -= size_;
    return at_;
  }

 private:
  std::size_t size_;
  std::size_t left_;
  std::size_t at_ = 0;
  std::size_t stride_ = 0;
};

// Whether new replicas go first to nodes that were sent more than is now planned there. Such nodes
// still run those replicas, so planning them there again restarts nothing.
enum class PreferSent { kYes, kNo };

// Picks nodes for new replicas within one group. Each goes to the node that has the fewest.
class NodePicker {
 public:
  NodePicker(const Layout& layout, GroupId group, PreferSent prefer_sent);

  // The node for one more replica, or nothing once the group is full.
  std::optional<NodeId> take();

 private:
  struct Candidate {
    NodeId node;
    Count count;
    Count sent;
    Count room;
    std::uint64_t tie_break;
  };
  static bool comes_later(const Candidate& left, const Candidate& right);
  void add_candidate(NodeId node, Count count, Count sent, Count room);

  const Layout& layout_;
  const Template& replica_;
  std::span<const NodeId> nodes_;
  Permutation order_;
  std::vector<Candidate> candidates_;  // a heap
};

}  // namespace allot::cluster
