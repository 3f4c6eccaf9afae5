#pragma once

#include <cstdint>
#include <numeric>
#include <optional>
#include <string_view>

// Breaks ties the same way on every hub and in every version, yet differently for each workload.
namespace allot::cluster {

inline std::uint64_t draw(std::uint64_t workload, std::uint64_t target) {
  // SplitMix64's constants.
  std::uint64_t bits = workload + target * 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31U);
}

inline std::uint64_t hash_name(std::string_view name) {
  std::uint64_t hash = name.size();
  for (const unsigned char letter : name) hash = draw(hash, letter);
  return hash;
}

// Visits 0 to size - 1 in an order that the seed picks, so that finding a few targets among
// thousands costs a few steps.
class Walk {
 public:
  Walk(std::size_t size, std::uint64_t seed) : size_(size), left_(size) {
    if (size < 2) return;
    at_ = draw(seed, 1) % size;
    stride_ = draw(seed, 2) % size;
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

}  // namespace allot::cluster
