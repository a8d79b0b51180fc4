// Times laneops' kernels and ExecuTorch's own in turns, on one thread, and checks that they agree.
//
// Each line of input is `model PATH`, or `KERNEL DTYPE OUT_DTYPE OUT_SIZES ARGUMENT...` with the
// arguments that executorch_race.py writes. Each line of output is our median in nanoseconds, then
// ExecuTorch's.
#include <algorithm>
#include <array>
#include <chrono>
#include <functional>
#include <iostream>
#include <sstream>

#include "support.h"

// The wheel exports its thread pool, but ships no header for it.
namespace executorch::extension::threadpool {
struct ThreadPool {
  bool _unsafe_reset_threadpool(uint32_t threads);
};
ThreadPool *get_threadpool();
}  // namespace executorch::extension::threadpool

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

static void race(const std::array<std::function<void()>, 2> &contestants) {
  std::vector<double> samples[2];
  for (int turn = 0; turn < 16; turn++) {
    const auto &call = contestants[turn % 2];
    int calls = 0;
    for (const auto start = Clock::now(); Clock::now() - start < 5ms; calls++) call();
    const int batch = calls / 1000 + 1;
    for (const auto start = Clock::now(); Clock::now() - start < 10ms;) {
      const auto sample = Clock::now();
      for (int i = 0; i < batch; i++) call();
      samples[turn % 2].push_back(
          std::chrono::duration<double, std::nano>(Clock::now() - sample).count() / batch);
    }
  }
  for (auto &times : samples) {
    std::sort(times.begin(), times.end());
    std::printf("%.1f ", times[times.size() / 2]);
  }
  std::puts("");
}

static std::vector<int64_t> numbers(const std::string &text) {
  std::vector<int64_t> list;
  std::istringstream items(text);
  for (std::string item; std::getline(items, item, ',');) list.push_back(std::stoll(item));
  return list;
}

// `path` holds the elements.
static TensorPtr load(const std::string &path, const std::vector<int64_t> &sizes, ScalarType type) {
  TensorPtr tensor = zeroed(sizes, type);
  FILE *file = std::fopen(path.c_str(), "rb");
  REQUIRE(file &&
          std::fread(tensor->mutable_data_ptr(), 1, tensor->nbytes(), file) == tensor->nbytes());
  std::fclose(file);
  return tensor;
}

static void race_kernel(const std::string &name, std::istream &words) {
  int type, out_type;
  std::string word;
  words >> type >> out_type >> word;
  const TensorPtr outs[] = {zeroed(numbers(word.substr(1)), ScalarType(out_type)),
                            zeroed(numbers(word.substr(1)), ScalarType(out_type))};
  Arguments arguments;
  TensorPtr x;
  for (std::string path; words >> word;) {
    const std::string text = word.substr(1);
    switch (word[0]) {
      case 't':
        words >> path, x = load(path, numbers(text), ScalarType(type)), arguments.add(*x);
        break;
      case 'l': arguments.add_list(numbers(text)); break;
      case 'i': arguments.add(int64_t{std::stoll(text)}); break;
      case 'f': arguments.add(std::stod(text)); break;
      case 'b': arguments.add(text == "1"); break;
    }
  }
  const OpFunction kernels[] = {ours(name), stock(name)};
  const auto call = [&](int side) {
    REQUIRE(arguments.call(kernels[side], *outs[side]) == Error::Ok);
  };
  race({[&] { call(0); }, [&] { call(1); }});
  REQUIRE(name.find("rand") != std::string::npos || same_bytes(*outs[0], *outs[1]));
}

int main() {
  executorch::runtime::runtime_init();
  REQUIRE(executorch::extension::threadpool::get_threadpool()->_unsafe_reset_threadpool(1));
  laneops_context *context = nullptr;
  REQUIRE(laneops_context_new(&context) == LANEOPS_OK &&
          laneops_context_set_num_threads(context, 1) == LANEOPS_OK);
  laneops_executorch_set_context(context);
  for (std::string line, name; std::getline(std::cin, line);) {
    std::istringstream words(line);
    words >> name;
    race_kernel(name, words);
  }
}
