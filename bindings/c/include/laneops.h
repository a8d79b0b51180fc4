/* laneops: SIMD tensor kernels for latency-sensitive inference servers. C99 and C++17.
 *
 * Every operator writes into `out`, which you allocate: `laneops_OPERATOR_shape` tells its shape,
 * and `laneops_OPERATOR_out` fills it. Inputs may have any strides and alignment. An output may
 * have any strides that do not overlap, and must not overlap an input.
 *
 * A call returns LANEOPS_OK, or else changes nothing and leaves a message in
 * `laneops_last_error`. A null pointer is an error unless this file allows it. Any other pointer
 * must be valid for the call, and no other thread may write a tensor or use a generator during it.
 */
#ifndef LANEOPS_H
#define LANEOPS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors ---- */

typedef int32_t laneops_status;

enum {
  LANEOPS_OK = 0,
  LANEOPS_ERROR_INVALID_ARGUMENT = 1, /* a null pointer, another device, or a refused value */
  LANEOPS_ERROR_DTYPE = 2,
  LANEOPS_ERROR_SHAPE = 3,         /* a rank, sizes or strides that do not fit */
  LANEOPS_ERROR_DIM = 4,           /* a dim that the tensor does not have */
  LANEOPS_ERROR_OVERFLOW = 5,      /* a size too large, or a value that the dtype cannot hold */
  LANEOPS_ERROR_OVERLAP = 6,       /* an output that overlaps itself or an input */
  LANEOPS_ERROR_OUT_OF_MEMORY = 7, /* a result past the allocation limit */
  LANEOPS_ERROR_BACKEND = 8,
  LANEOPS_ERROR_PROFILE = 9,
  LANEOPS_ERROR_SYSTEM = 10,  /* no threads or no random seed from the operating system */
  LANEOPS_ERROR_INTERNAL = 11 /* a bug in laneops; the output may be partly written */
};

/* The message of this thread's last failed call, or "". It lasts until the next one fails. */
const char *laneops_last_error(void);

/* The library's version, such as "0.1.0". */
const char *laneops_version(void);

/* ---- Tensors ---- */

#define LANEOPS_MAX_RANK 16

enum { LANEOPS_DEVICE_CPU = 1 };

/* The dtypes: INT and UINT of 8 to 64 bits, FLOAT of 16 to 64, BFLOAT of 16, and BOOL of 8. */
enum { LANEOPS_INT = 0, LANEOPS_UINT = 1, LANEOPS_FLOAT = 2, LANEOPS_BFLOAT = 4, LANEOPS_BOOL = 6 };

typedef struct laneops_device {
  int32_t device_type; /* LANEOPS_DEVICE_CPU */
  int32_t device_id;   /* ignored */
} laneops_device;

typedef struct laneops_dtype {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes; /* 1 */
} laneops_dtype;

/* Has the layout of DLPack's DLTensor, so a pointer to one can be cast to this. */
typedef struct laneops_tensor {
  void *data; /* may be null if there are no elements */
  laneops_device device;
  int32_t ndim;
  laneops_dtype dtype;
  const int64_t *shape;   /* may be null if ndim is 0 */
  const int64_t *strides; /* in elements; null means row-major */
  uint64_t byte_offset;   /* from data to the element at index zero */
} laneops_tensor;

/* A row-major tensor on the CPU. `shape` must outlive it. */
static inline laneops_tensor laneops_tensor_of(void *data, uint8_t code, uint8_t bits, int32_t ndim,
                                               const int64_t *shape) {
  laneops_tensor tensor = {data, {LANEOPS_DEVICE_CPU, 0}, ndim, {code, bits, 1}, shape, NULL, 0};
  return tensor;
}

typedef struct laneops_shape {
  int32_t ndim;
  int64_t sizes[LANEOPS_MAX_RANK];
} laneops_shape;

/* ---- Contexts ---- */

/* The backend, threads and thresholds that operators run with. Threads may share one, as long as
 * none is changing it. */
typedef struct laneops_context laneops_context;

/* The best backend for this CPU, with a shared pool for large calls. It obeys the environment
 * variables LANEOPS_BACKEND and LANEOPS_PROFILE. */
laneops_status laneops_context_new(laneops_context **context);
/* `context` may be null. */
void laneops_context_free(laneops_context *context);
/* "avx2", "neon", "portable", "scalar" or "hifi". The message of an error lists those available. */
laneops_status laneops_context_set_backend(laneops_context *context, const char *name);
/* The name of the backend in use, which lasts for ever; null if `context` is. */
const char *laneops_context_backend(const laneops_context *context);
/* From 1, which is serial, to 1024. A forked process runs serially until it calls this. */
laneops_status laneops_context_set_num_threads(laneops_context *context, int64_t count);
/* The most threads that a call may use; 0 if `context` is null. */
int64_t laneops_context_num_threads(const laneops_context *context);
/* Uses the thresholds in a file from `laneops-perf tune`. `path` is UTF-8. */
laneops_status laneops_context_load_profile(laneops_context *context, const char *path);
/* The most bytes that laneops_repeat_indices accepts for a result; 16 GiB at first. */
laneops_status laneops_context_set_allocation_limit(laneops_context *context, int64_t bytes);

/* ---- Rearranging. `out` has the dtype of `x`. ---- */

/* [.., C*r*r, H, W] to [.., C, H*r, W*r], where r is `factor`. */
laneops_status laneops_pixel_shuffle_out(const laneops_context *context, const laneops_tensor *x,
                                         int64_t factor, const laneops_tensor *out);
laneops_status laneops_pixel_shuffle_shape(const laneops_tensor *x, int64_t factor,
                                           laneops_shape *shape);

/* The inverse of pixel_shuffle. */
laneops_status laneops_pixel_unshuffle_out(const laneops_context *context, const laneops_tensor *x,
                                           int64_t factor, const laneops_tensor *out);
laneops_status laneops_pixel_unshuffle_shape(const laneops_tensor *x, int64_t factor,
                                             laneops_shape *shape);

/* ONNX's channel orders. CRD is that of pixel_shuffle. */
enum { LANEOPS_DCR = 0, LANEOPS_CRD = 1 };

laneops_status laneops_depth_to_space_out(const laneops_context *context, const laneops_tensor *x,
                                          int64_t block, int32_t mode, const laneops_tensor *out);
laneops_status laneops_depth_to_space_shape(const laneops_tensor *x, int64_t block,
                                            laneops_shape *shape);

laneops_status laneops_space_to_depth_out(const laneops_context *context, const laneops_tensor *x,
                                          int64_t block, int32_t mode, const laneops_tensor *out);
laneops_status laneops_space_to_depth_shape(const laneops_tensor *x, int64_t block,
                                            laneops_shape *shape);

/* Dim i of `out` is dim dims[i] of `x`. Here and below, a negative dim counts from the end. */
laneops_status laneops_permute_copy_out(const laneops_context *context, const laneops_tensor *x,
                                        const int64_t *dims, int32_t ndims,
                                        const laneops_tensor *out);
laneops_status laneops_permute_copy_shape(const laneops_tensor *x, const int64_t *dims,
                                          int32_t ndims, laneops_shape *shape);

/* ---- Reductions. `out` is bool or u8. ---- */

/* As `ndims`, reduces every dim. An `ndims` of 0 reduces none. With either, `dims` may be null. */
#define LANEOPS_ALL_DIMS (-1)

/* Whether any element is not zero. NaN is true and -0.0 is false. */
laneops_status laneops_any_out(const laneops_context *context, const laneops_tensor *x,
                               const int64_t *dims, int32_t ndims, bool keepdim,
                               const laneops_tensor *out);
laneops_status laneops_any_shape(const laneops_tensor *x, const int64_t *dims, int32_t ndims,
                                 bool keepdim, laneops_shape *shape);

/* Whether no element is zero. */
laneops_status laneops_all_out(const laneops_context *context, const laneops_tensor *x,
                               const int64_t *dims, int32_t ndims, bool keepdim,
                               const laneops_tensor *out);
laneops_status laneops_all_shape(const laneops_tensor *x, const int64_t *dims, int32_t ndims,
                                 bool keepdim, laneops_shape *shape);

/* Whether no element is NaN or infinite. */
laneops_status laneops_all_finite_out(const laneops_context *context, const laneops_tensor *x,
                                      const int64_t *dims, int32_t ndims, bool keepdim,
                                      const laneops_tensor *out);
laneops_status laneops_all_finite_shape(const laneops_tensor *x, const int64_t *dims, int32_t ndims,
                                        bool keepdim, laneops_shape *shape);

/* ---- Repeats. `repeats` is i32 or i64. `output_size` and `dim` may be null. ---- */

/* Each index i, repeats[i] times, in the dtype of `repeats`. `*output_size` must be their sum. */
laneops_status laneops_repeat_indices_out(const laneops_context *context,
                                          const laneops_tensor *repeats, const int64_t *output_size,
                                          const laneops_tensor *out);
laneops_status laneops_repeat_indices_shape(const laneops_context *context,
                                            const laneops_tensor *repeats,
                                            const int64_t *output_size, laneops_shape *shape);

/* Repeats the slices of `x` along `*dim`, or without one its elements. `repeats` holds one count
 * per slice, or one for all: laneops_tensor_of(&count, LANEOPS_INT, 64, 0, NULL). */
laneops_status laneops_repeat_interleave_out(const laneops_context *context,
                                             const laneops_tensor *x, const laneops_tensor *repeats,
                                             const int64_t *dim, const int64_t *output_size,
                                             const laneops_tensor *out);
laneops_status laneops_repeat_interleave_shape(const laneops_context *context,
                                               const laneops_tensor *x,
                                               const laneops_tensor *repeats, const int64_t *dim,
                                               const int64_t *output_size, laneops_shape *shape);

/* ---- Makers. They fill `out`, in its shape and dtype. ---- */

/* `code` is LANEOPS_BOOL or LANEOPS_INT for `integer`, or LANEOPS_FLOAT for `real`. */
typedef struct laneops_scalar {
  int32_t code;
  int64_t integer;
  double real;
} laneops_scalar;

static inline laneops_scalar laneops_scalar_bool(bool value) {
  laneops_scalar scalar = {LANEOPS_BOOL, value, 0};
  return scalar;
}

static inline laneops_scalar laneops_scalar_int(int64_t value) {
  laneops_scalar scalar = {LANEOPS_INT, value, 0};
  return scalar;
}

static inline laneops_scalar laneops_scalar_float(double value) {
  laneops_scalar scalar = {LANEOPS_FLOAT, 0, value};
  return scalar;
}

/* The value must fit the dtype. A float is truncated for an integer dtype. */
laneops_status laneops_full_out(const laneops_context *context, laneops_scalar value,
                                const laneops_tensor *out);

/* A place in a random stream: {seed, 0} is its start, and each call advances `offset`. */
typedef struct laneops_generator {
  uint64_t seed;
  uint64_t offset;
} laneops_generator;

/* Starts a stream with a seed from the operating system. */
laneops_status laneops_generator_from_entropy(laneops_generator *generator);

/* Floats, uniform on [0, 1). */
laneops_status laneops_rand_out(const laneops_context *context, laneops_generator *generator,
                                const laneops_tensor *out);
/* Floats from the standard normal distribution. */
laneops_status laneops_randn_out(const laneops_context *context, laneops_generator *generator,
                                 const laneops_tensor *out);
/* Integers, uniform on [low, high). The dtype must hold each exactly. */
laneops_status laneops_randint_out(const laneops_context *context, int64_t low, int64_t high,
                                   laneops_generator *generator, const laneops_tensor *out);

#ifdef __cplusplus
}
#endif

#endif /* LANEOPS_H */
