// Calls boxed kernels and whole models, for the tests and the benchmark.
#pragma once

#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>
#include <executorch/runtime/kernel/kernel_runtime_context.h>
#include <executorch/runtime/platform/runtime.h>
#include <laneops_executorch.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <string>

using executorch::aten::ScalarType;
using executorch::aten::Tensor;
using executorch::extension::Module;
using executorch::extension::TensorPtr;
using executorch::runtime::Error;
using executorch::runtime::EValue;
using executorch::runtime::OpFunction;

#define REQUIRE(claim) \
  ((claim) ? void()    \
           : (std::fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #claim), std::exit(1)))

inline OpFunction ours(const std::string &name) {
  for (const auto &kernel : laneops::executorch::kernels()) {
    if (kernel.name_ == name) return kernel.op_;
  }
  return nullptr;
}

inline OpFunction stock(const std::string &name) {
  return executorch::runtime::get_op_function_from_registry(name.c_str(), {}).get();
}

inline TensorPtr zeroed(const std::vector<int64_t> &sizes, ScalarType type) {
  auto tensor = executorch::extension::empty({sizes.begin(), sizes.end()}, type);
  std::memset(tensor->mutable_data_ptr(), 0, tensor->nbytes());
  return tensor;
}

inline bool same_bytes(const Tensor &a, const Tensor &b) {
  return a.sizes() == b.sizes() &&
         std::memcmp(a.const_data_ptr(), b.const_data_ptr(), a.nbytes()) == 0;
}

// The arguments of a boxed call, up to `out`.
class Arguments {
 public:
  Arguments() = default;
  Arguments(const Arguments &) = delete;

  Arguments &add(EValue value) {
    stack_.push_back(&values_.emplace_back(value));
    return *this;
  }

  Arguments &add_list(const std::vector<int64_t> &items) {
    unboxed_ = items;
    for (const int64_t item : items) boxed_.push_back(&values_.emplace_back(item));
    list_ = {boxed_.data(), unboxed_.data(), static_cast<int>(items.size())};
    return add(EValue(&list_));
  }

  Error call(OpFunction kernel, const Tensor &out) {
    EValue result(out);
    executorch::runtime::KernelRuntimeContext context;
    stack_.insert(stack_.end(), 2, &result);
    kernel(context, {stack_.data(), stack_.size()});
    stack_.resize(stack_.size() - 2);
    return context.failure_state();
  }

 private:
  std::deque<EValue> values_;
  std::vector<EValue *> stack_, boxed_;
  std::vector<int64_t> unboxed_;
  executorch::runtime::BoxedEvalueList<int64_t> list_;
};

// A model's `forward`, on inputs of its largest shapes: patterned floats and bools, and counts
// of 8.
class Model {
 public:
  Model(const std::string &path, bool with_laneops) : module_(path) {
    auto kernels =
        with_laneops ? laneops::executorch::kernels() : decltype(laneops::executorch::kernels()){};
    REQUIRE(module_.load_method("forward", nullptr, nullptr, nullptr, kernels) == Error::Ok);
    const auto meta = module_.method_meta("forward");
    for (size_t index = 0; index < meta->num_inputs(); index++) {
      const auto info = meta->input_tensor_meta(index);
      const TensorPtr &input = tensors_.emplace_back(
          zeroed({info->sizes().begin(), info->sizes().end()}, info->scalar_type()));
      for (ssize_t i = 0; i < input->numel(); i++) {
        if (info->scalar_type() == ScalarType::Float)
          input->mutable_data_ptr<float>()[i] = i % 251 / 251.0f;
        if (info->scalar_type() == ScalarType::Bool)
          input->mutable_data_ptr<bool>()[i] = i % 1000 < 600;
        if (info->scalar_type() == ScalarType::Long) input->mutable_data_ptr<int64_t>()[i] = 8;
      }
      inputs_.emplace_back(*input);
    }
  }

  std::vector<EValue> forward() {
    auto outputs = module_.forward(inputs_);
    REQUIRE(outputs.ok());
    return *outputs;
  }

 private:
  Module module_;
  std::vector<TensorPtr> tensors_;
  std::vector<EValue> inputs_;
};
