// Runs ExecuTorch models on laneops' kernels, with their files unchanged.
#ifndef LANEOPS_EXECUTORCH_H
#define LANEOPS_EXECUTORCH_H

#include <executorch/runtime/kernel/operator_registry.h>
#include <laneops.h>

#include <vector>

namespace laneops::executorch {

// The kernels for one method: ours, and the stock ones for every other operator.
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
// They take the places of the stock kernels in the registry, and so need no room there. A runtime
// without stock kernels gets up to 11 new entries. If those do not fit the registry, or
// `registry_capacity` unless that is 0, it installs nothing and returns
// RegistrationExceedingMaxKernels. On an ExecuTorch that it does not fit, it returns NotSupported.
uint32_t laneops_executorch_install(size_t registry_capacity);

// Puts the stock kernels back, for every method that is loaded from now on.
void laneops_executorch_uninstall(void);

// Runs the kernels with `context`, which must outlive their calls. Null restores the default, which
// runs on ExecuTorch's thread pool.
void laneops_executorch_set_context(const laneops_context *context);

// Gives the default context a profile, as the text of its file.
laneops_status laneops_executorch_set_profile(const char *toml);

// The name of a kernel, such as "aten::any.out", or null past the last.
const char *laneops_executorch_kernel_name(size_t index);

// How many calls the kernel of this name has served itself, and handed to the stock kernel.
uint64_t laneops_executorch_calls_served(const char *name);
uint64_t laneops_executorch_calls_handed_over(const char *name);

// A reason to hand a call over, in words, or null past the last. And how many calls had that
// reason.
const char *laneops_executorch_reason(size_t index);
uint64_t laneops_executorch_calls_handed_over_for(const char *name, size_t reason);
}

#endif  // LANEOPS_EXECUTORCH_H
