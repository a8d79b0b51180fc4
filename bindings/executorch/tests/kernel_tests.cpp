// kernel_tests MODEL...: the C++ route, errors, hand-over and the registry.
#include "support.h"

namespace runtime = executorch::runtime;

static uint64_t all_calls_served() {
  uint64_t calls = 0;
  for (size_t index = 0; const char *name = laneops_executorch_kernel_name(index); index++) {
    calls += laneops_executorch_calls_served(name);
  }
  return calls;
}

static void one_method_gives_the_stock_bytes(const char *path) {
  Model plain(path, false), fast(path, true);
  const uint64_t before = all_calls_served();
  const auto expected = plain.forward();
  REQUIRE(all_calls_served() == before);
  const auto actual = fast.forward();
  REQUIRE(all_calls_served() > before);
  for (size_t i = 0; i < expected.size(); i++)
    REQUIRE(same_bytes(actual[i].toTensor(), expected[i].toTensor()));
}

static void errors_reach_the_kernel_context() {
  const auto x = zeroed({4, 2, 2}, ScalarType::Float), small = zeroed({1, 2, 2}, ScalarType::Float);
  const auto other_dtype = zeroed({2, 4, 4}, ScalarType::Int);
  const OpFunction shuffle = ours("aten::pixel_shuffle.out");
  REQUIRE(Arguments().add(*x).add(int64_t{1} << 32).call(shuffle, *small) ==
          Error::InvalidArgument);
  REQUIRE(Arguments().add(*x).add(int64_t{2}).call(shuffle, *small) == Error::InvalidArgument);
  REQUIRE(Arguments().add(*x).add(int64_t{2}).call(shuffle, *other_dtype) ==
          Error::InvalidArgument);
  REQUIRE(other_dtype->size(0) == 2);
  const auto bounded = zeroed({2, 3}, ScalarType::Float);
  REQUIRE(Arguments()
              .add_list({(int64_t{1} << 32) + 2, 3})
              .add(1.0)
              .call(ours("aten::full.out"), *bounded) == Error::InvalidArgument);
}

static void complex_tensors_go_to_the_stock_kernel() {
  float values[] = {0, 1, 2, 3, 4, 5, 6, 7}, moved[8] = {};
  const auto x = executorch::extension::from_blob(values, {2, 2}, ScalarType::ComplexFloat);
  const auto out = executorch::extension::from_blob(moved, {2, 2}, ScalarType::ComplexFloat);
  REQUIRE(Arguments().add(*x).add_list({1, 0}).call(ours("aten::permute_copy.out"), *out) ==
          Error::Ok);
  REQUIRE(moved[2] == 4 && laneops_executorch_calls_handed_over("aten::permute_copy.out") == 1);
}

static void installing_needs_no_room() {
  static std::deque<std::string> names;
  while (runtime::get_registered_kernels().size() < LANEOPS_EXECUTORCH_REGISTRY_CAPACITY - 5) {
    names.push_back("filler::" + std::to_string(names.size()));
    REQUIRE(runtime::register_kernel(
                runtime::Kernel(names.back().c_str(), ours("aten::full.out"))) == Error::Ok);
  }
  const OpFunction before = stock("aten::where.self_out");
  REQUIRE(laneops_executorch_install(0) == 0);
  REQUIRE(stock("aten::where.self_out") == ours("aten::where.self_out"));
  laneops_executorch_uninstall();
  REQUIRE(stock("aten::where.self_out") == before && before != ours("aten::where.self_out"));
  REQUIRE(runtime::get_registered_kernels().size() == LANEOPS_EXECUTORCH_REGISTRY_CAPACITY - 5);
}

int main(int count, char **paths) {
  runtime::runtime_init();
  REQUIRE(count > 1);
  for (int i = 1; i < count; i++) one_method_gives_the_stock_bytes(paths[i]);
  errors_reach_the_kernel_context();
  complex_tensors_go_to_the_stock_kernel();
  installing_needs_no_room();
}
