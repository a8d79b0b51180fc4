// A DLTensor can be passed as a laneops_tensor.
#include <dlpack/dlpack.h>
#include <laneops.h>

#include <cstddef>

#define SAME_FIELD(field)                                                       \
  static_assert(offsetof(DLTensor, field) == offsetof(laneops_tensor, field) && \
                sizeof(DLTensor{}.field) == sizeof(laneops_tensor{}.field))

static_assert(sizeof(DLTensor) == sizeof(laneops_tensor));
SAME_FIELD(data);
SAME_FIELD(device.device_type);
SAME_FIELD(device.device_id);
SAME_FIELD(ndim);
SAME_FIELD(dtype.code);
SAME_FIELD(dtype.bits);
SAME_FIELD(dtype.lanes);
SAME_FIELD(shape);
SAME_FIELD(strides);
SAME_FIELD(byte_offset);
static_assert(+kDLCPU == +LANEOPS_DEVICE_CPU && +kDLInt == +LANEOPS_INT &&
              +kDLUInt == +LANEOPS_UINT);
static_assert(+kDLFloat == +LANEOPS_FLOAT && +kDLBfloat == +LANEOPS_BFLOAT);

int main() {
  float data[4] = {};
  int64_t shape[] = {2}, strides[] = {2};
  DLTensor odd = {data, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, shape, strides, sizeof(float)};
  laneops_context *context = nullptr;
  laneops_context_new(&context);
  laneops_full_out(context, laneops_scalar_int(3), reinterpret_cast<laneops_tensor *>(&odd));
  laneops_context_free(context);
  return data[0] == 0 && data[1] == 3 && data[2] == 0 && data[3] == 3 ? 0 : 1;
}
