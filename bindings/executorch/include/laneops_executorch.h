// Runs ExecuTorch models on laneops' kernels, with their files unchanged.
#ifndef LANEOPS_EXECUTORCH_H
#define LANEOPS_EXECUTORCH_H

#include <executorch/runtime/kernel/operator_registry.h>
#include <laneops.h>

#include <vector>

namespace laneops::executorch {

// The kernels, for one method. They take every dtype and rank:
//   module.load_method("forward", nullptr, nullptr, nullptr, laneops::executorch::kernels());
std::vector<::executorch::runtime::Kernel> kernels();

}  // namespace laneops::executorch

// These have C linkage so that Python can reach them through ctypes.
extern "C" {

// The size of ExecuTorch's kernel registry, unless it was built with another MAX_KERNEL_NUM.
#define LANEOPS_EXECUTORCH_REGISTRY_CAPACITY 2000

// Installs the kernels for every method that the process loads from now on, and returns 0 or an
// executorch::runtime::Error. No other thread may be loading a method. A second call does nothing.
//
// The registry is keyed by dtype and dim order, so this covers the usual ones, with about 700
// entries. If `registry_capacity` leaves no room for them, it installs nothing and returns
// RegistrationExceedingMaxKernels. A capacity of 0 means the default.
uint32_t laneops_executorch_install(size_t registry_capacity);

// Runs the kernels with `context`, which must outlive their calls. Null restores the default.
void laneops_executorch_set_context(const laneops_context *context);

// The name of a kernel, such as "aten::any.out", or null past the last.
const char *laneops_executorch_kernel_name(size_t index);

// How many calls the kernel of this name has served itself, and handed to the stock kernel.
uint64_t laneops_executorch_calls_served(const char *name);
uint64_t laneops_executorch_calls_handed_over(const char *name);
}

#endif  // LANEOPS_EXECUTORCH_H
