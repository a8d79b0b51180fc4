// ExecuTorch's operators as calls of the C interface. Each takes a call only if its result is the
// stock kernel's, bit for bit.
#include <cmath>
#include <deque>
#include <limits>
#include <utility>

#include "call.h"

namespace laneops::executorch {
namespace {

ScalarType type_of(const EValue *value) { return value->toTensor().scalar_type(); }

// Counts a negative dim from the end, and says whether it is one of `rank`.
bool wrap(int64_t &dim, int64_t rank) {
  dim += dim < 0 ? rank : 0;
  return 0 <= dim && dim < rank;
}

laneops_scalar scalar(const EValue *value) {
  return value->isBool()  ? laneops_scalar_bool(value->toBool())
         : value->isInt() ? laneops_scalar_int(value->toInt())
                          : laneops_scalar_float(value->toDouble());
}

// Whether a number means the same beside `type` under ExecuTorch's rules and under PyTorch's, which
// laneops follows. They differ in when they round it, and in what they do if it does not fit.
bool is_exact(const EValue *value, ScalarType type) {
  if (value->isBool() || type == ScalarType::Bool)
    return value->isBool() && type == ScalarType::Bool;
  const double number = value->isInt() ? value->toInt() : value->toDouble();
  switch (type) {
    case ScalarType::Double:
    case ScalarType::Float:
      return std::isinf(number) ||
             std::abs(number) <= (value->isInt() ? 1 << 24 : std::numeric_limits<float>::max());
    case ScalarType::Half:
    case ScalarType::BFloat16:
      return std::isinf(number) || (std::abs(number) <= 256 && number == std::trunc(number));
    case ScalarType::Int:
    case ScalarType::Long:
      if (value->isInt()) return std::abs(number) <= std::numeric_limits<int32_t>::max();
      [[fallthrough]];
    default: return 0 <= number && number <= 127 && number == std::trunc(number);
  }
}

// ---- Shuffles, reductions, repeats and makers ----

template <auto function>
Outcome shuffle(Stack stack) {
  return run(stack, function, View(stack[0]), stack[1]->toInt());
}

template <auto function>
Outcome along_dims(Stack stack) {
  const auto dims = stack[1]->toIntList();
  return run(stack, function, View(stack[0]), dims.data(), static_cast<int32_t>(dims.size()));
}

Outcome any_all(Stack stack) {
  return run(stack, laneops_any_out, View(stack[0]), nullptr, LANEOPS_ALL_DIMS, false);
}

Outcome any_dim(Stack stack) {
  const int64_t dim = stack[1]->toInt();
  return run(stack, laneops_any_out, View(stack[0]), &dim, 1, stack[2]->toBool());
}

Outcome any_dims(Stack stack) {
  const auto dims =
      stack[1]->isNone() ? ::executorch::aten::ArrayRef<int64_t>() : stack[1]->toIntList();
  const int32_t count = stack[1]->isNone() ? LANEOPS_ALL_DIMS : dims.size();
  return run(stack, laneops_any_out, View(stack[0]), dims.data(), count, stack[2]->toBool());
}

Outcome repeat_indices(Stack stack) {
  const int64_t size = stack[1]->isNone() ? 0 : stack[1]->toInt();
  return run(stack, laneops_repeat_indices_out, View(stack[0]),
             stack[1]->isNone() ? nullptr : &size);
}

template <typename Sizes>
Outcome fill(Stack stack, Sizes sizes, const EValue *value) {
  return produce(out_of(stack), sizes.data(), sizes.size(),
                 [&](const View &out) { return laneops_full_out(context(), scalar(value), out); });
}

Outcome full(Stack stack) { return fill(stack, stack[0]->toIntList(), stack[1]); }

Outcome full_like(Stack stack) { return fill(stack, stack[0]->toTensor().sizes(), stack[1]); }

// Like the stock kernels, each call takes a new seed, so forked workers do not repeat each other.
template <auto draw>
Outcome random(Stack stack) {
  const auto sizes = stack[0]->toIntList();
  laneops_generator generator;
  if (laneops_generator_from_entropy(&generator) != LANEOPS_OK) return kRefused;
  return produce(out_of(stack), sizes.data(), sizes.size(),
                 [&](const View &out) { return draw(context(), &generator, out); });
}

// ---- Masks ----

template <auto function>
Outcome compare(Stack stack) {
  if (stack[1]->isTensor())
    return run(stack, function, View(stack[0]), laneops_operand_tensor(View(stack[1])));
  if (!is_exact(stack[1], type_of(stack[0]))) return kInexact;
  return run(stack, function, View(stack[0]), laneops_operand_scalar(scalar(stack[1])));
}

Outcome logical_not(Stack stack) { return run(stack, laneops_logical_not_out, View(stack[0])); }

template <auto function>
Outcome logical(Stack stack) {
  return run(stack, function, View(stack[0]), View(stack[1]));
}

// On bools, a bitwise operator is a logical one.
template <Outcome (*serve)(Stack)>
Outcome bitwise(Stack stack) {
  return type_of(stack[0]) == ScalarType::Bool ? serve(stack) : kDType;
}

Outcome where(Stack stack) {
  if (type_of(stack[0]) != ScalarType::Bool) return kDType;
  return run(stack, laneops_where_out, View(stack[0]), laneops_operand_tensor(View(stack[1])),
             laneops_operand_tensor(View(stack[2])));
}

Outcome masked_fill(Stack stack) {
  if (type_of(stack[1]) != ScalarType::Bool) return kDType;
  if (!is_exact(stack[2], type_of(stack[0]))) return kInexact;
  return run(stack, laneops_masked_fill_out, View(stack[0]), View(stack[1]), scalar(stack[2]));
}

// ---- Joins and gathers ----

Outcome cat(Stack stack) {
  std::deque<View> views;
  std::vector<laneops_tensor> parts;
  for (const Tensor &part : stack[0]->toTensorList())
    parts.push_back(views.emplace_back(part).described);
  return run(stack, laneops_cat_out, parts.data(), static_cast<int64_t>(parts.size()),
             stack[1]->toInt());
}

Outcome pad(Stack stack) {
  const auto widths = stack[1]->toIntList();
  if (std::any_of(widths.begin(), widths.end(), [](int64_t width) { return width < 0; }))
    return kRefused;
  if (!is_exact(stack[2], type_of(stack[0]))) return kInexact;
  return run(stack, laneops_pad_out, View(stack[0]), widths.data(),
             static_cast<int32_t>(widths.size()), scalar(stack[2]));
}

Outcome roll(Stack stack) {
  const auto shifts = stack[1]->toIntList(), dims = stack[2]->toIntList();
  if (dims.empty() || dims.size() != shifts.size()) return kRefused;
  return run(stack, laneops_roll_out, View(stack[0]), shifts.data(), dims.data(),
             static_cast<int32_t>(dims.size()));
}

Outcome index_select(Stack stack) {
  return run(stack, laneops_index_select_out, View(stack[0]), stack[1]->toInt(), View(stack[2]));
}

Outcome embedding(Stack stack) {
  return run(stack, laneops_embedding_out, View(stack[1]), View(stack[0]));
}

// Kernels round the source's index in several ways, which agree on powers of two.
Outcome upsample(Stack stack) {
  const View x(stack[0]);
  const bool has_size = !stack[1]->isNone();
  if (x.rank() != 4 || has_size == !stack[2]->isNone() ||
      (has_size ? stack[1]->toIntList().size() : stack[2]->toDoubleList().size()) != 2)
    return kRefused;
  if (!(stack[0]->toTensor().dim_order() == out_of(stack).dim_order())) return kDimOrder;
  double factors[2];
  for (int dim = 0, exponent; dim < 2; dim++) {
    factors[dim] = has_size ? 1.0 * stack[1]->toIntList()[dim] / x.sizes[2 + dim]
                            : stack[2]->toDoubleList()[dim];
    if (std::frexp(factors[dim], &exponent) != 0.5 || exponent < 1) return kInexact;
  }
  return run(stack, laneops_upsample_nearest2d_by_out, x, factors[0], factors[1]);
}

// ---- Copies of a view ----

Outcome cast_into(Tensor &out, const View &x) {
  return produce(out, x.sizes, x.rank(),
                 [&](const View &target) { return laneops_copy_out(context(), x, target); });
}

Outcome copy(Stack stack, const View &x) {
  return type_of(stack[0]) == out_of(stack).scalar_type() ? cast_into(out_of(stack), x) : kDType;
}

Outcome clone(Stack stack) { return copy(stack, View(stack[0])); }

Outcome cast(Stack stack) {
  const laneops_dtype from = dtype_of(type_of(stack[0])),
                      to = dtype_of(out_of(stack).scalar_type());
  const auto is_float = [](laneops_dtype dtype) {
    return dtype.code == LANEOPS_FLOAT || dtype.code == LANEOPS_BFLOAT;
  };
  // C++ leaves open what becomes of a float that is out of range, and how often a wide number is
  // rounded.
  if (is_float(from) && !is_float(to) && to.code != LANEOPS_BOOL) return kInexact;
  if (is_float(to) && to.bits == 16 && from.bits > (is_float(from) ? 32 : 16)) return kInexact;
  return stack[1]->toBool() ? kRefused : cast_into(out_of(stack), View(stack[0]));
}

// Without a dim order, the result keeps the input's.
template <Outcome (*serve)(Stack)>
Outcome with_dim_order(Stack stack) {
  const auto actual = out_of(stack).dim_order();
  if (stack[2]->isNone())
    return stack[0]->toTensor().dim_order() == actual ? serve(stack) : kDimOrder;
  const auto wanted = stack[2]->toIntList();
  return std::equal(wanted.begin(), wanted.end(), actual.begin(), actual.end()) ? serve(stack)
                                                                                : kDimOrder;
}

Outcome expand(Stack stack) {
  View x(stack[0]);
  const auto sizes = stack[1]->toIntList();
  const int64_t added = static_cast<int64_t>(sizes.size()) - x.rank();
  if (stack[2]->toBool() || added < 0 || sizes.size() > LANEOPS_MAX_RANK) return kRefused;
  for (int64_t dim = 0; dim < added; dim++) x.insert(0);
  for (int64_t dim = 0; dim < x.rank(); dim++) {
    if (sizes[dim] == x.sizes[dim] || (sizes[dim] == -1 && dim >= added)) continue;
    if (x.sizes[dim] != 1) return kRefused;
    x.sizes[dim] = sizes[dim], x.strides[dim] = 0;
  }
  return copy(stack, x);
}

Outcome slice(Stack stack) {
  View x(stack[0]);
  int64_t dim = stack[1]->toInt(), step = stack[4]->toInt();
  if (!wrap(dim, x.rank()) || step <= 0) return kRefused;
  const auto bound = [&, size = x.sizes[dim]](const EValue *value, int64_t otherwise) {
    const int64_t index = value->isNone() ? otherwise : value->toInt();
    return std::clamp<int64_t>(index < 0 ? index + size : index, 0, size);
  };
  const int64_t start = bound(stack[2], 0), end = bound(stack[3], x.sizes[dim]);
  x.slice(dim, start, end > start ? (end - start - 1) / step + 1 : 0, step);
  return copy(stack, x);
}

Outcome select(Stack stack) {
  View x(stack[0]);
  int64_t dim = stack[1]->toInt(), index = stack[2]->toInt();
  if (!wrap(dim, x.rank()) || !wrap(index, x.sizes[dim])) return kRefused;
  x.slice(dim, index, 1);
  x.remove(dim);
  return copy(stack, x);
}

Outcome squeeze(Stack stack) {
  View x(stack[0]);
  const int64_t one = stack[1]->isInt() ? stack[1]->toInt() : 0;
  bool named[LANEOPS_MAX_RANK] = {};
  for (int64_t dim :
       stack[1]->isInt() ? ::executorch::aten::ArrayRef<int64_t>(one) : stack[1]->toIntList()) {
    if (!wrap(dim, x.rank()) || std::exchange(named[dim], true)) return kRefused;
  }
  for (int64_t dim = x.rank() - 1; dim >= 0; dim--) {
    if (named[dim] && x.sizes[dim] == 1) x.remove(dim);
  }
  return copy(stack, x);
}

Outcome unsqueeze(Stack stack) {
  View x(stack[0]);
  int64_t dim = stack[1]->toInt();
  if (x.rank() == LANEOPS_MAX_RANK || !wrap(dim, x.rank() + 1)) return kRefused;
  x.insert(dim);
  return copy(stack, x);
}

// If a later part fails, the stock kernel writes all of them again.
Outcome split(Stack stack) {
  const auto lens = stack[1]->toIntList();
  const auto outs = stack[3]->toTensorList();
  const Tensor &whole = stack[0]->toTensor();
  int64_t dim = stack[2]->toInt(), start = 0;
  if (!wrap(dim, whole.dim()) || lens.size() != outs.size()) return kRefused;
  for (size_t part = 0; part < outs.size(); start += lens[part++]) {
    if (lens[part] < 0 || lens[part] > whole.size(dim) - start) return kRefused;
    View x(whole);
    Tensor out = outs[part];
    x.slice(dim, start, lens[part]);
    const Outcome outcome = out.scalar_type() == whole.scalar_type() ? cast_into(out, x) : kDType;
    if (outcome != kServed) return outcome;
  }
  return start == whole.size(dim) ? kServed : kRefused;
}

}  // namespace

Entry entries[] = {
    {"aten::pixel_shuffle.out", 2, shuffle<laneops_pixel_shuffle_out>, Takes::kEverything},
    {"aten::pixel_unshuffle.out", 2, shuffle<laneops_pixel_unshuffle_out>, Takes::kEverything},
    {"aten::permute_copy.out", 2, along_dims<laneops_permute_copy_out>, Takes::kEverything},
    {"aten::any.all_out", 1, any_all, Takes::kEverything},
    {"aten::any.out", 3, any_dim, Takes::kEverything},
    {"aten::any.dims_out", 3, any_dims, Takes::kEverything},
    {"aten::repeat_interleave.Tensor_out", 2, repeat_indices, Takes::kEverything},
    {"aten::full.out", 2, full, Takes::kEverything},
    {"aten::full_like.out", 3, full_like, Takes::kEverything},
    {"aten::rand.out", 1, random<laneops_rand_out>, Takes::kEverything},
    {"aten::randn.out", 1, random<laneops_randn_out>, Takes::kEverything},
    {"aten::eq.Scalar_out", 2, compare<laneops_eq_out>},
    {"aten::eq.Tensor_out", 2, compare<laneops_eq_out>},
    {"aten::ne.Scalar_out", 2, compare<laneops_ne_out>},
    {"aten::ne.Tensor_out", 2, compare<laneops_ne_out>},
    {"aten::lt.Scalar_out", 2, compare<laneops_lt_out>},
    {"aten::lt.Tensor_out", 2, compare<laneops_lt_out>},
    {"aten::le.Scalar_out", 2, compare<laneops_le_out>},
    {"aten::le.Tensor_out", 2, compare<laneops_le_out>},
    {"aten::gt.Scalar_out", 2, compare<laneops_gt_out>},
    {"aten::gt.Tensor_out", 2, compare<laneops_gt_out>},
    {"aten::ge.Scalar_out", 2, compare<laneops_ge_out>},
    {"aten::ge.Tensor_out", 2, compare<laneops_ge_out>},
    {"aten::logical_not.out", 1, logical_not},
    {"aten::logical_and.out", 2, logical<laneops_logical_and_out>},
    {"aten::logical_or.out", 2, logical<laneops_logical_or_out>},
    {"aten::bitwise_not.out", 1, bitwise<logical_not>},
    {"aten::bitwise_and.Tensor_out", 2, bitwise<logical<laneops_logical_and_out>>},
    {"aten::bitwise_or.Tensor_out", 2, bitwise<logical<laneops_logical_or_out>>},
    {"aten::where.self_out", 3, where},
    {"aten::masked_fill.Scalar_out", 3, masked_fill},
    {"aten::cat.out", 2, cat},
    {"aten::constant_pad_nd.out", 3, pad},
    {"aten::roll.out", 3, roll},
    {"aten::flip.out", 2, along_dims<laneops_flip_out>},
    {"aten::index_select.out", 3, index_select},
    {"aten::embedding.out", 5, embedding},
    {"aten::upsample_nearest2d.vec_out", 3, upsample, Takes::kAnyOrder},
    {"aten::expand_copy.out", 3, expand},
    {"aten::slice_copy.Tensor_out", 5, slice},
    {"aten::select_copy.int_out", 3, select},
    {"aten::split_with_sizes_copy.out", 3, split},
    {"aten::squeeze_copy.dim_out", 2, squeeze},
    {"aten::squeeze_copy.dims_out", 2, squeeze},
    {"aten::unsqueeze_copy.out", 2, unsqueeze},
    {"aten::clone.out", 2, clone},
    {"aten::_to_copy.out", 3, cast},
    {"dim_order_ops::_clone_dim_order.out", 3, with_dim_order<clone>, Takes::kAnyOrder},
    {"dim_order_ops::_to_dim_order_copy.out", 3, with_dim_order<cast>, Takes::kAnyOrder},
};

}  // namespace laneops::executorch
