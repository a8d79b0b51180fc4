// The context that the kernels run with, and ExecuTorch's dtypes.
#include <executorch/runtime/kernel/thread_parallel_interface.h>

#include "call.h"

namespace laneops::executorch {
namespace {

std::atomic<const laneops_context *> chosen{nullptr}, standard{nullptr};

// ExecuTorch's own threads. A build without a pool has one.
const laneops_host_pool kPool = {
    nullptr, [](void *) -> int64_t { return ::executorch::extension::get_thread_count(); },
    [](void *, int64_t threads, void (*task)(const void *), const void *argument) {
      ::executorch::extension::parallel_for(0, threads, 1,
                                            [&](int64_t, int64_t) { task(argument); });
    }};

// A call may be using the context that this replaces, so none is freed.
laneops_status make_standard(const char *profile) {
  laneops_context *made = nullptr;
  laneops_status status = laneops_context_new(&made);
  if (status == LANEOPS_OK) status = laneops_context_set_host_pool(made, &kPool);
  if (status == LANEOPS_OK && profile != nullptr)
    status = laneops_context_set_profile(made, profile);
  status == LANEOPS_OK ? standard.store(made) : laneops_context_free(made);
  return status;
}

}  // namespace

const laneops_context *context() {
  if (const laneops_context *context = chosen.load()) return context;
  if (standard.load() == nullptr && make_standard(nullptr) != LANEOPS_OK)
    ET_LOG(Error, "%s", laneops_last_error());
  return standard.load();
}

laneops_dtype dtype_of(ScalarType type) {
  switch (type) {
    case ScalarType::Bool: return {LANEOPS_BOOL, 8, 1};
    case ScalarType::Byte: return {LANEOPS_UINT, 8, 1};
    case ScalarType::UInt16: return {LANEOPS_UINT, 16, 1};
    case ScalarType::UInt32: return {LANEOPS_UINT, 32, 1};
    case ScalarType::UInt64: return {LANEOPS_UINT, 64, 1};
    case ScalarType::Char: return {LANEOPS_INT, 8, 1};
    case ScalarType::Short: return {LANEOPS_INT, 16, 1};
    case ScalarType::Int: return {LANEOPS_INT, 32, 1};
    case ScalarType::Long: return {LANEOPS_INT, 64, 1};
    case ScalarType::Half: return {LANEOPS_FLOAT, 16, 1};
    case ScalarType::Float: return {LANEOPS_FLOAT, 32, 1};
    case ScalarType::Double: return {LANEOPS_FLOAT, 64, 1};
    case ScalarType::BFloat16: return {LANEOPS_BFLOAT, 16, 1};
    default: return {0, 0, 0};
  }
}

}  // namespace laneops::executorch

void laneops_executorch_set_context(const laneops_context *context) {
  laneops::executorch::chosen.store(context);
}

laneops_status laneops_executorch_set_profile(const char *toml) {
  return laneops::executorch::make_standard(toml);
}
