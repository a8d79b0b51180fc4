// Installs the kernels, and reports their calls.
#include <executorch/runtime/platform/runtime.h>

#include <cstring>
#include <mutex>
#include <set>
#include <string>

#include "kernels.h"

namespace laneops::executorch {
namespace {

namespace runtime = ::executorch::runtime;
using Type = ::executorch::aten::ScalarType;

constexpr Type kTypes[] = {Type::Bool, Type::Byte,     Type::Char,  Type::Int,   Type::Long,
                           Type::Half, Type::BFloat16, Type::Float, Type::Double};
constexpr int kMaxRank = 5;
constexpr char kChannelsLast[] = "0,2,3,1";

std::string row_major(int rank) {
  std::string order;
  for (int dim = 0; dim < rank; dim++) order += (dim ? "," : "") + std::to_string(dim);
  return order;
}

std::string tensor(Type type, const std::string &order) {
  return std::to_string(static_cast<int>(type)) + ";" + order;
}

// A key lists each tensor's dtype and dim order. `out` comes twice, since it is also returned.
std::set<std::string> keys(Signature signature) {
  std::set<std::string> keys;
  const auto add = [&](const std::string &x, const std::string &out) {
    keys.insert("v1/" + (x.empty() ? x : x + "|") + out + "|" + out);
  };
  for (const Type type : kTypes) {
    // A pixel shuffle is exported as a permute of rank 6.
    for (int rank = 0; rank <= kMaxRank + (signature == Signature::Permute); rank++) {
      const std::string x = tensor(type, row_major(rank)), last = tensor(type, kChannelsLast);
      const auto flags = [](int rank) { return tensor(Type::Bool, row_major(rank)); };
      const bool is_float = type == Type::Half || type == Type::BFloat16 || type == Type::Float ||
                            type == Type::Double;
      switch (signature) {
        case Signature::Shuffle:
        case Signature::Permute:
        case Signature::FullLike:
          if (rank >= 3 || signature != Signature::Shuffle) add(x, x);
          add(last, last);
          // Masks become biases, and scores become masks.
          if (signature == Signature::FullLike) add(flags(rank), x), add(x, flags(rank));
          break;
        case Signature::ReduceAll: add(x, flags(0)); break;
        case Signature::ReduceDim:
        case Signature::ReduceDims:
          for (int kept = signature == Signature::ReduceDim ? rank - 1 : 0; kept <= rank; kept++) {
            if (rank > 0 && (rank < kMaxRank || type == Type::Bool)) add(x, flags(kept));
          }
          break;
        case Signature::Indices:
          if (rank == 1 && (type == Type::Int || type == Type::Long)) add(x, x);
          break;
        case Signature::Full:
        case Signature::Random:
          if (is_float || signature == Signature::Full) add("", x);
          break;
      }
    }
  }
  return keys;
}

// The registry aborts the process on a duplicate and on overflow, so both are ruled out first.
runtime::Error install(size_t capacity) {
  static std::mutex mutex;
  // The registry points into these for as long as the process lives.
  static auto &stored_keys = *new std::set<std::string>;
  const std::lock_guard<std::mutex> lock(mutex);
  runtime::runtime_init();

  const auto registered = runtime::get_registered_kernels();
  std::vector<runtime::Kernel> missing;
  for (const Entry &entry : entries) {
    std::set<std::string> wanted = keys(entry.signature);
    bool has_stock = false;
    for (const runtime::Kernel &kernel : registered) {
      if (std::strcmp(kernel.name_, entry.name) != 0) continue;
      has_stock |= kernel.kernel_key_.is_fallback();
      if (!kernel.kernel_key_.is_fallback()) wanted.erase(kernel.kernel_key_.data());
      if (kernel.op_ == entry.function) wanted.clear();
    }
    // Without a stock kernel to outrank, one entry serves every dtype.
    if (!has_stock) wanted.clear(), missing.emplace_back(entry.name, entry.function);
    for (const std::string &key : wanted) {
      missing.emplace_back(entry.name, runtime::KernelKey(stored_keys.insert(key).first->c_str()),
                           entry.function);
    }
  }
  if (missing.empty()) return runtime::Error::Ok;
  if (registered.size() + missing.size() > capacity) {
    ET_LOG(Error, "laneops needs %zu registry entries, but %zu of %zu are taken", missing.size(),
           registered.size(), capacity);
    return runtime::Error::RegistrationExceedingMaxKernels;
  }
  return runtime::register_kernels({missing.data(), missing.size()});
}

uint64_t count(const char *name, std::atomic<uint64_t> Entry::*counter) {
  for (const Entry &entry : entries) {
    if (name != nullptr && std::strcmp(name, entry.name) == 0) return (entry.*counter).load();
  }
  return 0;
}

}  // namespace

std::vector<runtime::Kernel> kernels() {
  std::vector<runtime::Kernel> all;
  for (const Entry &entry : entries) all.emplace_back(entry.name, entry.function);
  return all;
}

}  // namespace laneops::executorch

using laneops::executorch::entries;
using laneops::executorch::Entry;

uint32_t laneops_executorch_install(size_t registry_capacity) {
  const size_t capacity =
      registry_capacity ? registry_capacity : LANEOPS_EXECUTORCH_REGISTRY_CAPACITY;
  return static_cast<uint32_t>(laneops::executorch::install(capacity));
}

const char *laneops_executorch_kernel_name(size_t index) {
  return index < entries.size() ? entries[index].name : nullptr;
}

uint64_t laneops_executorch_calls_served(const char *name) {
  return laneops::executorch::count(name, &Entry::served);
}

uint64_t laneops_executorch_calls_handed_over(const char *name) {
  return laneops::executorch::count(name, &Entry::handed_over);
}
