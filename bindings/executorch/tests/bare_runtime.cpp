// bare_runtime: a runtime without stock kernels gets new entries, or an error if it has no room.
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

namespace runtime = executorch::runtime;

static void nothing(runtime::KernelRuntimeContext &, runtime::Span<EValue *>) {}

int main() {
  runtime::runtime_init();
  const auto entries = [] { return runtime::get_registered_kernels().size(); };
  const auto full = static_cast<uint32_t>(Error::RegistrationExceedingMaxKernels);
  const size_t before = entries();
  if (fork() == 0) {
    REQUIRE(laneops_executorch_install(before + 10) == full && entries() == before);
    REQUIRE(laneops_executorch_install(0) == 0 && entries() == before + 11);
    return 0;
  }
  int status = 1;
  REQUIRE(wait(&status) > 0 && status == 0);

  std::deque<std::string> names;
  while (entries() < LANEOPS_EXECUTORCH_REGISTRY_CAPACITY - 5) {
    names.push_back("filler::" + std::to_string(names.size()));
    REQUIRE(runtime::register_kernel(runtime::Kernel(names.back().c_str(), nothing)) == Error::Ok);
  }
  // A caller may believe the registry to be larger than it is.
  REQUIRE(laneops_executorch_install(1 << 20) == full && laneops_executorch_install(0) == full);
  REQUIRE(entries() == LANEOPS_EXECUTORCH_REGISTRY_CAPACITY - 5);
}
