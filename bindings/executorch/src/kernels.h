// The table of kernels, which the registration code reads.
#pragma once

#include <laneops_executorch.h>

#include <array>
#include <atomic>

namespace laneops::executorch {

// Which tensors an operator takes, and so which registry keys it needs.
enum class Signature {
  Shuffle,
  Permute,
  ReduceAll,
  ReduceDim,
  ReduceDims,
  Indices,
  Full,
  FullLike,
  Random
};

struct Entry {
  const char *name;
  Signature signature;
  ::executorch::runtime::OpFunction function;
  std::atomic<uint64_t> served{0};
  std::atomic<uint64_t> handed_over{0};
};

extern std::array<Entry, 11> entries;

}  // namespace laneops::executorch
