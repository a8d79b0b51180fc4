// Puts the kernels where ExecuTorch finds them, hands calls over, and counts them.
#include <executorch/runtime/kernel/kernel_runtime_context.h>
#include <executorch/runtime/platform/runtime.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <mutex>
#include <utility>

#include "call.h"

namespace laneops::executorch {
namespace {

namespace runtime = ::executorch::runtime;
using runtime::Error;
using runtime::Kernel;

constexpr const char *kReasons[kServed] = {
    "a dtype, or a mix of dtypes, that laneops does not take",
    "a dim order that the stock kernel must judge",
    "a number or a cast that could round differently",
    "arguments that laneops refuses",
};

Outcome check(const Tensor &tensor, Takes takes) {
  if (dtype_of(tensor.scalar_type()).bits == 0) return kDType;
  if (tensor.dim() > LANEOPS_MAX_RANK) return kDimOrder;
  const auto order = tensor.dim_order();
  return takes != Takes::kRowMajor || std::is_sorted(order.begin(), order.end()) ? kServed
                                                                                 : kDimOrder;
}

// Whether laneops can be shown these tensors at all.
Outcome check(Stack stack, Takes takes) {
  Outcome outcome = kServed;
  for (const EValue *value : stack) {
    if (value->isTensor()) outcome = std::min(outcome, check(value->toTensor(), takes));
    if (!value->isTensorList()) continue;
    for (const Tensor &tensor : value->toTensorList())
      outcome = std::min(outcome, check(tensor, takes));
  }
  return outcome;
}

// The registry's entry for every dtype and dim order. Its table is writable, though it is lent as
// const.
Kernel *registered(const char *name) {
  for (const Kernel &kernel : runtime::get_registered_kernels()) {
    if (kernel.kernel_key_.is_fallback() && std::strcmp(kernel.name_, name) == 0)
      return const_cast<Kernel *>(&kernel);
  }
  return nullptr;
}

void call(Entry &entry, runtime::KernelRuntimeContext &runtime, Stack stack) {
  const Outcome checked =
      stack.size() == entry.arguments + 2 ? check(stack, entry.takes) : kRefused;
  const Outcome outcome = checked == kServed ? entry.serve(stack) : checked;
  if (outcome == kServed) {
    if (stack[entry.arguments]->isTensor()) *stack[entry.arguments + 1] = *stack[entry.arguments];
  } else if (entry.takes == Takes::kEverything && checked == kServed) {
    // Some of these errors would crash the stock kernel.
    ET_LOG(
        Error, "%s: %s", entry.name,
        outcome == kRefused && !*laneops_last_error() ? "cannot resize out" : laneops_last_error());
    return runtime.fail(Error::InvalidArgument);
  } else if (const runtime::OpFunction stock = entry.stock.load()) {
    stock(runtime, stack);
  } else {
    return runtime.fail(checked == kRefused ? Error::InvalidProgram : Error::NotSupported);
  }
  entry.calls[outcome].fetch_add(1, std::memory_order_relaxed);
}

// A kernel learns which operator it is only from its own address, so each entry has a function.
template <size_t... index>
constexpr std::array<runtime::OpFunction, kEntries> make_functions(std::index_sequence<index...>) {
  return {[](runtime::KernelRuntimeContext &runtime, Stack stack) {
    call(entries[index], runtime, stack);
  }...};
}
constexpr auto kFunctions = make_functions(std::make_index_sequence<kEntries>());

// Notes each stock kernel, and returns those of ours that can run: with one, or needing none.
std::vector<Kernel> usable() {
  runtime::runtime_init();
  std::vector<Kernel> ours;
  for (size_t index = 0; index < kEntries; index++) {
    Entry &entry = entries[index];
    const Kernel *found = registered(entry.name);
    if (found != nullptr && found->op_ != kFunctions[index]) entry.stock.store(found->op_);
    if (found != nullptr || entry.takes == Takes::kEverything)
      ours.emplace_back(entry.name, kFunctions[index]);
  }
  return ours;
}

// The registry does not tell its size, and aborts when it overflows. So a child process tries
// first.
bool has_room_for(const std::vector<Kernel> &kernels) {
  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core_file = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core_file);
    close(STDERR_FILENO);
    _exit(runtime::register_kernels({kernels.data(), kernels.size()}) != Error::Ok);
  }
  int status = 1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

std::mutex registry_mutex;

void uninstall() {
  for (size_t index = 0; index < kEntries; index++) {
    Kernel *found = registered(entries[index].name);
    if (found != nullptr && found->op_ == kFunctions[index] && entries[index].stock.load())
      found->op_ = entries[index].stock.load();
  }
}

Error install(size_t capacity) {
  std::vector<Kernel> ours = usable(), missing;
  std::copy_if(ours.begin(), ours.end(), std::back_inserter(missing),
               [](const Kernel &kernel) { return !registered(kernel.name_); });
  if (!missing.empty()) {
    const size_t needed = runtime::get_registered_kernels().size() + missing.size();
    if ((capacity != 0 && needed > capacity) || !has_room_for(missing)) {
      ET_LOG(Error, "laneops needs %zu more entries than the kernel registry has room for",
             missing.size());
      return Error::RegistrationExceedingMaxKernels;
    }
    ET_CHECK_OK_OR_RETURN_ERROR(runtime::register_kernels({missing.data(), missing.size()}));
  }
  for (const Kernel &kernel : ours) {
    registered(kernel.name_)->op_ = kernel.op_;
    const auto found = runtime::get_op_function_from_registry(kernel.name_, {});
    if (found.ok() && *found == kernel.op_) continue;
    uninstall();
    ET_LOG(Error, "laneops does not fit this ExecuTorch: its registry ignores the change to %s",
           kernel.name_);
    return Error::NotSupported;
  }
  return Error::Ok;
}

uint64_t count(const char *name, size_t first, size_t end) {
  uint64_t calls = 0;
  for (const Entry &entry : entries) {
    if (name == nullptr || std::strcmp(name, entry.name) != 0) continue;
    for (size_t outcome = first; outcome < end; outcome++) calls += entry.calls[outcome].load();
  }
  return calls;
}

}  // namespace

std::vector<Kernel> kernels() {
  const std::lock_guard<std::mutex> lock(registry_mutex);
  std::vector<Kernel> all = usable();
  const auto is_ours = [&, ours = all.size()](const Kernel &other) {
    return std::any_of(all.begin(), all.begin() + ours, [&](const Kernel &kernel) {
      return std::strcmp(kernel.name_, other.name_) == 0;
    });
  };
  // A method logs an error for each operator that its own list lacks.
  for (const Kernel &kernel : runtime::get_registered_kernels()) {
    if (!is_ours(kernel)) all.push_back(kernel);
  }
  return all;
}

}  // namespace laneops::executorch

namespace layer = laneops::executorch;

uint32_t laneops_executorch_install(size_t registry_capacity) {
  const std::lock_guard<std::mutex> lock(layer::registry_mutex);
  return static_cast<uint32_t>(layer::install(registry_capacity));
}

void laneops_executorch_uninstall(void) {
  const std::lock_guard<std::mutex> lock(layer::registry_mutex);
  layer::uninstall();
}

const char *laneops_executorch_kernel_name(size_t index) {
  return index < layer::kEntries ? layer::entries[index].name : nullptr;
}

const char *laneops_executorch_reason(size_t index) {
  return index < layer::kServed ? layer::kReasons[index] : nullptr;
}

uint64_t laneops_executorch_calls_served(const char *name) {
  return layer::count(name, layer::kServed, layer::kServed + 1);
}

uint64_t laneops_executorch_calls_handed_over(const char *name) {
  return layer::count(name, 0, layer::kServed);
}

uint64_t laneops_executorch_calls_handed_over_for(const char *name, size_t reason) {
  return reason < layer::kServed ? layer::count(name, reason, reason + 1) : 0;
}
