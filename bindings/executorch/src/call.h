// One boxed call of ExecuTorch's, and its tensors as laneops sees them.
#pragma once

#include <executorch/runtime/core/evalue.h>
#include <executorch/runtime/core/exec_aten/util/tensor_util.h>
#include <laneops_executorch.h>

#include <algorithm>
#include <atomic>

namespace laneops::executorch {

using ::executorch::aten::ScalarType;
using ::executorch::aten::Tensor;
using ::executorch::runtime::EValue;

// A call's arguments, then `out`, then the value that it returns.
using Stack = ::executorch::runtime::Span<EValue *>;

// A call is served, or there is a reason why not. The names of the reasons are in registry.cpp.
enum Outcome { kDType, kDimOrder, kInexact, kRefused, kServed };

enum class Takes {
  kRowMajor,  // A stock kernel may refuse other dim orders, so it gets to decide.
  kAnyOrder,
  kEverything  // Any order, and its errors are final. It needs no stock kernel.
};

struct Entry {
  const char *name;
  size_t arguments;  // Before `out`.
  Outcome (*serve)(Stack);
  Takes takes = Takes::kRowMajor;
  std::atomic<::executorch::runtime::OpFunction> stock{nullptr};
  std::atomic<uint64_t> calls[kServed + 1] = {};
};

constexpr size_t kEntries = 49;
extern Entry entries[kEntries];

// Null if the environment names a bad backend or profile, which fails each call.
const laneops_context *context();

// No bits for a dtype that laneops does not have.
laneops_dtype dtype_of(ScalarType type);

// A tensor with its 32-bit sizes widened. Its dims can be changed, to make a view.
struct View {
  explicit View(const Tensor &tensor)
      : described{tensor.mutable_data_ptr(),
                  {LANEOPS_DEVICE_CPU, 0},
                  static_cast<int32_t>(tensor.dim()),
                  dtype_of(tensor.scalar_type()),
                  sizes,
                  strides,
                  0} {
    std::copy(tensor.sizes().begin(), tensor.sizes().end(), sizes);
    std::copy(tensor.strides().begin(), tensor.strides().end(), strides);
  }
  explicit View(const EValue *value) : View(value->toTensor()) {}
  View(const View &) = delete;
  operator const laneops_tensor *() const { return &described; }
  int64_t rank() const { return described.ndim; }

  // Keeps `len` elements of `dim`, `step` apart from `start`.
  void slice(int64_t dim, int64_t start, int64_t len, int64_t step = 1) {
    described.byte_offset += start * strides[dim] * (described.dtype.bits / 8);
    sizes[dim] = len;
    strides[dim] *= len > 1 ? step : 1;
  }

  void remove(int64_t dim) {
    for (int64_t *list : {sizes, strides}) std::copy(list + dim + 1, list + rank(), list + dim);
    described.ndim--;
  }

  // Adds a dim of one element, for which there must be room.
  void insert(int64_t dim) {
    for (int64_t *list : {sizes, strides})
      std::copy_backward(list + dim, list + rank(), list + rank() + 1);
    sizes[dim] = strides[dim] = 1;
    described.ndim++;
  }

  int64_t sizes[LANEOPS_MAX_RANK];
  int64_t strides[LANEOPS_MAX_RANK];
  laneops_tensor described;
};

inline Tensor &out_of(Stack stack) { return stack[stack.size() - 2]->toTensor(); }

template <typename Size>
bool resize(Tensor &out, const Size *sizes, size_t rank) {
  ::executorch::aten::SizesType narrow[LANEOPS_MAX_RANK];
  if (rank != static_cast<size_t>(out.dim())) return false;
  for (size_t dim = 0; dim < rank; dim++) {
    narrow[dim] = static_cast<::executorch::aten::SizesType>(sizes[dim]);
    if (sizes[dim] < 0 || narrow[dim] != sizes[dim]) return false;
  }
  return ::executorch::runtime::resize_tensor(out, {narrow, rank}) ==
         ::executorch::runtime::Error::Ok;
}

inline Outcome outcome_of(laneops_status status) {
  return status == LANEOPS_OK ? kServed : status == LANEOPS_ERROR_DTYPE ? kDType : kRefused;
}

// Resizes `out` and lets `write` fill it. After a failure it has its old shape.
template <typename Size, typename Write>
Outcome produce(Tensor &out, const Size *sizes, size_t rank, Write write) {
  const View before(out);
  if (std::equal(sizes, sizes + rank, before.sizes, before.sizes + before.rank()))
    return outcome_of(write(before));
  if (!resize(out, sizes, rank)) return kRefused;
  const Outcome outcome = outcome_of(write(View(out)));
  if (outcome != kServed) resize(out, before.sizes, before.rank());
  return outcome;
}

// Runs a function of the C interface. Its result nearly always has the shape of the last call's, so
// the shape is asked for only if that turns out to be wrong.
template <typename Function, typename... Arguments>
Outcome run(Stack stack, Function function, const Arguments &...arguments) {
  const auto write = [&](const laneops_tensor *out) {
    return function(context(), arguments..., out);
  };
  const laneops_status status = write(View(out_of(stack)));
  if (status != LANEOPS_ERROR_SHAPE) return outcome_of(status);
  laneops_shape shape;
  const laneops_tensor query = laneops_shape_query(&shape);
  return write(&query) == LANEOPS_OK ? produce(out_of(stack), shape.sizes, shape.ndim, write)
                                     : kRefused;
}

}  // namespace laneops::executorch
