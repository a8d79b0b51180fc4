// ExecuTorch's boxed calls as calls of the C interface.
#include "kernels.h"

#include <executorch/runtime/core/evalue.h>
#include <executorch/runtime/core/exec_aten/util/tensor_util.h>
#include <executorch/runtime/kernel/kernel_runtime_context.h>

#include <algorithm>

namespace laneops::executorch {
namespace {

using ::executorch::aten::ScalarType;
using ::executorch::aten::SizesType;
using ::executorch::aten::Tensor;
using ::executorch::runtime::Error;
using ::executorch::runtime::EValue;
using ::executorch::runtime::KernelRuntimeContext;

// A call's arguments, then `out`, then the value that it returns.
using Stack = ::executorch::runtime::Span<EValue *>;

std::atomic<const laneops_context *> chosen_context{nullptr};

// Null if the environment names a bad backend or profile, which fails each call.
const laneops_context *context() {
  if (const laneops_context *chosen = chosen_context.load()) return chosen;
  static const laneops_context *const standard = [] {
    laneops_context *made = nullptr;
    if (laneops_context_new(&made) != LANEOPS_OK) ET_LOG(Error, "%s", laneops_last_error());
    return made;
  }();
  return standard;
}

// No bits for a dtype that laneops does not have.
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

bool is_unsupported(const EValue *value) {
  if (!value->isTensor()) return false;
  const Tensor &tensor = value->toTensor();
  return dtype_of(tensor.scalar_type()).bits == 0 || tensor.dim() > LANEOPS_MAX_RANK;
}

// A tensor as laneops sees it, with its 32-bit sizes widened.
class View {
 public:
  explicit View(const Tensor &tensor) {
    std::copy(tensor.sizes().begin(), tensor.sizes().end(), sizes_);
    std::copy(tensor.strides().begin(), tensor.strides().end(), strides_);
    tensor_ = {tensor.mutable_data_ptr(),
               {LANEOPS_DEVICE_CPU, 0},
               static_cast<int32_t>(tensor.dim()),
               dtype_of(tensor.scalar_type()),
               sizes_,
               strides_,
               0};
  }
  View(const View &) = delete;
  operator const laneops_tensor *() const { return &tensor_; }

 private:
  int64_t sizes_[LANEOPS_MAX_RANK];
  int64_t strides_[LANEOPS_MAX_RANK];
  laneops_tensor tensor_;
};

bool succeeded(laneops_status status) {
  if (status != LANEOPS_OK) ET_LOG(Error, "%s", laneops_last_error());
  return status == LANEOPS_OK;
}

template <typename Size>
bool resize(Tensor &out, const Size *sizes, size_t rank) {
  SizesType narrow[LANEOPS_MAX_RANK];
  if (rank > LANEOPS_MAX_RANK) return false;
  for (size_t dim = 0; dim < rank; dim++) {
    narrow[dim] = static_cast<SizesType>(sizes[dim]);
    if (sizes[dim] < 0 || narrow[dim] != sizes[dim]) return false;
  }
  return ::executorch::runtime::resize_tensor(out, {narrow, rank}) == Error::Ok;
}

// Resizes `out` and lets `write` fill it. After a failure it has its old shape.
template <typename Size, typename Write>
bool produce(Stack stack, const Size *sizes, size_t rank, Write write) {
  Tensor &out = stack[stack.size() - 2]->toTensor();
  if (std::equal(sizes, sizes + rank, out.sizes().begin(), out.sizes().end()))
    return succeeded(write(View(out)));
  SizesType before[LANEOPS_MAX_RANK];
  std::copy(out.sizes().begin(), out.sizes().end(), before);
  if (!resize(out, sizes, rank)) return false;
  if (succeeded(write(View(out)))) return true;
  resize(out, before, out.dim());
  return false;
}

// Runs an operator of one input, whose two functions take the same other arguments.
template <typename Shape, typename Write, typename... Arguments>
bool unary(Stack stack, Shape shape_of, Write write, Arguments... arguments) {
  const View x(stack[0]->toTensor());
  laneops_shape shape;
  return succeeded(shape_of(x, arguments..., &shape)) &&
         produce(stack, shape.sizes, shape.ndim,
                 [&](const View &out) { return write(context(), x, arguments..., out); });
}

bool pixel_shuffle(Stack stack) {
  return unary(stack, laneops_pixel_shuffle_shape, laneops_pixel_shuffle_out, stack[1]->toInt());
}

bool pixel_unshuffle(Stack stack) {
  return unary(stack, laneops_pixel_unshuffle_shape, laneops_pixel_unshuffle_out,
               stack[1]->toInt());
}

bool permute_copy(Stack stack) {
  const auto dims = stack[1]->toIntList();
  return unary(stack, laneops_permute_copy_shape, laneops_permute_copy_out, dims.data(),
               static_cast<int32_t>(dims.size()));
}

bool any(Stack stack, const int64_t *dims, int32_t ndims, bool keepdim) {
  return unary(stack, laneops_any_shape, laneops_any_out, dims, ndims, keepdim);
}

bool any_all(Stack stack) {
  return produce<int64_t>(stack, nullptr, 0, [&](const View &out) {
    return laneops_any_out(context(), View(stack[0]->toTensor()), nullptr, LANEOPS_ALL_DIMS, false,
                           out);
  });
}

bool any_dim(Stack stack) {
  const int64_t dim = stack[1]->toInt();
  return any(stack, &dim, 1, stack[2]->toBool());
}

bool any_dims(Stack stack) {
  if (stack[1]->isNone()) return any(stack, nullptr, LANEOPS_ALL_DIMS, stack[2]->toBool());
  const auto dims = stack[1]->toIntList();
  return any(stack, dims.data(), static_cast<int32_t>(dims.size()), stack[2]->toBool());
}

bool repeat_indices(Stack stack) {
  const View repeats(stack[0]->toTensor());
  // A given size saves adding the counts up twice: the operator checks it anyway.
  laneops_shape shape = {1, {stack[1]->isNone() ? 0 : stack[1]->toInt()}};
  return (!stack[1]->isNone() ||
          succeeded(laneops_repeat_indices_shape(context(), repeats, nullptr, &shape))) &&
         produce(stack, shape.sizes, 1, [&](const View &out) {
           return laneops_repeat_indices_out(context(), repeats, shape.sizes, out);
         });
}

template <typename Sizes>
bool fill(Stack stack, Sizes sizes) {
  const EValue &value = *stack[1];
  const laneops_scalar scalar = value.isBool()  ? laneops_scalar_bool(value.toBool())
                                : value.isInt() ? laneops_scalar_int(value.toInt())
                                                : laneops_scalar_float(value.toDouble());
  return produce(stack, sizes.data(), sizes.size(),
                 [&](const View &out) { return laneops_full_out(context(), scalar, out); });
}

bool full(Stack stack) { return fill(stack, stack[0]->toIntList()); }

bool full_like(Stack stack) { return fill(stack, stack[0]->toTensor().sizes()); }

// Like the stock kernels, each call takes a new seed, so forked workers do not repeat each other.
template <auto draw>
bool random(Stack stack) {
  const auto sizes = stack[0]->toIntList();
  laneops_generator generator;
  return succeeded(laneops_generator_from_entropy(&generator)) &&
         produce(stack, sizes.data(), sizes.size(),
                 [&](const View &out) { return draw(context(), &generator, out); });
}

template <size_t index, size_t arguments, bool (*kernel)(Stack)>
void boxed(KernelRuntimeContext &runtime, Stack stack) {
  Entry &entry = entries[index];
  if (stack.size() != arguments + 2) return runtime.fail(Error::InvalidProgram);
  if (std::any_of(stack.begin(), stack.end(), is_unsupported)) {
    const auto stock = ::executorch::runtime::get_op_function_from_registry(entry.name, {});
    if (!stock.ok() || *stock == entry.function) return runtime.fail(Error::NotSupported);
    entry.handed_over.fetch_add(1, std::memory_order_relaxed);
    return (*stock)(runtime, stack);
  }
  if (!kernel(stack)) return runtime.fail(Error::InvalidArgument);
  entry.served.fetch_add(1, std::memory_order_relaxed);
  *stack[arguments + 1] = *stack[arguments];
}

}  // namespace

std::array<Entry, 11> entries = {{
    {"aten::pixel_shuffle.out", Signature::Shuffle, boxed<0, 2, pixel_shuffle>},
    {"aten::pixel_unshuffle.out", Signature::Shuffle, boxed<1, 2, pixel_unshuffle>},
    {"aten::permute_copy.out", Signature::Permute, boxed<2, 2, permute_copy>},
    {"aten::any.all_out", Signature::ReduceAll, boxed<3, 1, any_all>},
    {"aten::any.out", Signature::ReduceDim, boxed<4, 3, any_dim>},
    {"aten::any.dims_out", Signature::ReduceDims, boxed<5, 3, any_dims>},
    {"aten::repeat_interleave.Tensor_out", Signature::Indices, boxed<6, 2, repeat_indices>},
    {"aten::full.out", Signature::Full, boxed<7, 2, full>},
    {"aten::full_like.out", Signature::FullLike, boxed<8, 3, full_like>},
    {"aten::rand.out", Signature::Random, boxed<9, 1, random<laneops_rand_out>>},
    {"aten::randn.out", Signature::Random, boxed<10, 1, random<laneops_randn_out>>},
}};

}  // namespace laneops::executorch

void laneops_executorch_set_context(const laneops_context *context) {
  laneops::executorch::chosen_context.store(context);
}
