/* laneops: SIMD tensor kernels for latency-sensitive inference servers. C99 and C++17.
 *
 * Every operator writes into `out`, which you allocate. To learn its shape first, make the same call
 * with `laneops_shape_query` as `out`. Inputs may have any strides and alignment. An output may
 * have any strides that do not overlap, and must not overlap an input, unless an elementwise operator
 * writes the very view that it reads. A negative dim counts from the end.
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
  LANEOPS_ERROR_DIM = 4,           /* a dim or an index that the tensor does not have */
  LANEOPS_ERROR_OVERFLOW = 5,      /* a size too large, or a value that the dtype cannot hold */
  LANEOPS_ERROR_OVERLAP = 6,       /* an output that overlaps itself or an input */
  LANEOPS_ERROR_OUT_OF_MEMORY = 7, /* a result past the allocation limit */
  LANEOPS_ERROR_BACKEND = 8,
  LANEOPS_ERROR_PROFILE = 9,
  LANEOPS_ERROR_SYSTEM = 10,  /* no threads or no random seed from the operating system */
  LANEOPS_ERROR_INTERNAL = 11 /* a bug in laneops; the output may be partly written */
};

/* ---- Tensors ---- */

#define LANEOPS_MAX_RANK 16

enum { LANEOPS_DEVICE_CPU = 1, LANEOPS_DEVICE_SHAPE_QUERY = -1 };

/* The dtypes: INT and UINT of 8 to 64 bits, FLOAT of 16 to 64, BFLOAT of 16, and BOOL of 8. */
enum { LANEOPS_INT = 0, LANEOPS_UINT = 1, LANEOPS_FLOAT = 2, LANEOPS_BFLOAT = 4, LANEOPS_BOOL = 6 };

/* The 8-bit floats, which operators can move but not compute with. */
enum {
  LANEOPS_FLOAT8_E4M3FN = 10,
  LANEOPS_FLOAT8_E4M3FNUZ = 11,
  LANEOPS_FLOAT8_E5M2 = 12,
  LANEOPS_FLOAT8_E5M2FNUZ = 13,
  LANEOPS_FLOAT8_E8M0FNU = 14
};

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

/* As `out`, this makes an operator check its arguments and put the shape of its result in `shape`,
 * instead of computing anything. It does not serve the makers, whose shape is that of `out`. */
static inline laneops_tensor laneops_shape_query(laneops_shape *shape) {
  laneops_tensor query = {shape, {LANEOPS_DEVICE_SHAPE_QUERY, 0}, 0, {0, 0, 0}, NULL, NULL, 0};
  return query;
}

/* ---- Contexts ---- */

/* The backend, threads and thresholds that operators run with. Threads may share one, as long as
 * none is changing it. */
typedef struct laneops_context laneops_context;

/* Threads that belong to your program. `num_threads` tells how many there are now. `run` calls
 * `task(argument)` on up to `threads` of them at once, and returns when all those calls have. Both
 * get `pool`, and may be called from any thread. */
typedef struct laneops_host_pool {
  void *pool;
  int64_t (*num_threads)(void *pool);
  void (*run)(void *pool, int64_t threads, void (*task)(const void *argument), const void *argument);
} laneops_host_pool;

/* ---- Other arguments ---- */

/* ONNX's channel orders. CRD is that of pixel_shuffle. */
enum { LANEOPS_DCR = 0, LANEOPS_CRD = 1 };

/* As `ndims`, reduces every dim. An `ndims` of 0 reduces none. With either, `dims` may be null. */
#define LANEOPS_ALL_DIMS (-1)

/* `code` is LANEOPS_BOOL, LANEOPS_INT or LANEOPS_UINT for `integer`, or LANEOPS_FLOAT for `real`. */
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

/* `tensor`, or if that is null, `scalar`. */
typedef struct laneops_operand {
  const laneops_tensor *tensor;
  laneops_scalar scalar;
} laneops_operand;

static inline laneops_operand laneops_operand_tensor(const laneops_tensor *tensor) {
  laneops_operand operand = {tensor, {0, 0, 0}};
  return operand;
}

static inline laneops_operand laneops_operand_scalar(laneops_scalar scalar) {
  laneops_operand operand = {NULL, scalar};
  return operand;
}

/* The window of a pooling, with PyTorch's meanings. Each pair is for the height and the width. */
typedef struct laneops_pooling {
  int64_t kernel_size[2];
  int64_t stride[2];
  int64_t padding[2];
  int64_t dilation[2];
  bool ceil_mode;
} laneops_pooling;

/* A place in a random stream: {seed, 0} is its start, and each call advances `offset`. */
typedef struct laneops_generator {
  uint64_t seed;
  uint64_t offset;
} laneops_generator;

/* As a number of `rows`, makes one generator serve the whole tensor. */
#define LANEOPS_SHARED_GENERATOR (-1)

/* ---- Functions. This part is generated from the Rust source. ---- */


// `x`, broadcast to the shape of `out` and cast to its dtype as PyTorch casts. A float that an
// integer dtype cannot hold saturates.
laneops_status laneops_copy_out(const laneops_context *context,
                                const laneops_tensor *x,
                                const laneops_tensor *out);

// `x * scale + bias` in f32, as the dtype of `out`. To an integer it rounds half to even and
// saturates. A tensor among `scale` and `bias` is f32, and broadcasts.
laneops_status laneops_convert_out(const laneops_context *context,
                                   const laneops_tensor *x,
                                   laneops_operand scale,
                                   laneops_operand bias,
                                   const laneops_tensor *out);

// [.., H, W, C] to [.., C, H, W], as `(image * scale - mean) / std`, in one pass. `mean` and `std`
// have `count` numbers: one, or one for each channel of the result. `channels` is null for all
// of them, or picks and orders them.
laneops_status laneops_image_to_tensor_out(const laneops_context *context,
                                           const laneops_tensor *image,
                                           double scale,
                                           const double *mean,
                                           const double *std,
                                           int32_t count,
                                           const int64_t *channels,
                                           int32_t nchannels,
                                           const laneops_tensor *out);

// [.., C*r*r, H, W] to [.., H*r, W*r, C] in one pass: pixel_shuffle by `upscale`, then convert.
// The lists are as for image_to_tensor.
laneops_status laneops_tensor_to_image_out(const laneops_context *context,
                                           const laneops_tensor *x,
                                           int64_t upscale,
                                           const double *scale,
                                           const double *bias,
                                           int32_t count,
                                           const int64_t *channels,
                                           int32_t nchannels,
                                           const laneops_tensor *out);

// The best backend for this CPU, with a shared pool for large calls. It obeys the environment
// variables LANEOPS_BACKEND, LANEOPS_PROFILE and OMP_NUM_THREADS.
laneops_status laneops_context_new(laneops_context **context);

// `context` may be null.
void laneops_context_free(laneops_context *context);

// "avx512", "avx2", "neon", "portable", "scalar" or "hifi". The message of an error lists those
// available.
laneops_status laneops_context_set_backend(laneops_context *context, const char *name);

// The name of the backend in use, which lasts for ever; null if `context` is.
const char *laneops_context_backend(const laneops_context *context);

// From 1, which is serial, to 1024. A forked process runs serially until it calls this.
laneops_status laneops_context_set_num_threads(laneops_context *context, int64_t count);

// Runs large calls on your own threads. The struct is copied, and its `pool` must outlive the
// context.
laneops_status laneops_context_set_host_pool(laneops_context *context,
                                             const laneops_host_pool *pool);

// The most threads that a call may use; 0 if `context` is null.
int64_t laneops_context_num_threads(const laneops_context *context);

// Uses the settings in a file from `laneops-perf tune`. `path` is UTF-8.
laneops_status laneops_context_load_profile(laneops_context *context, const char *path);

// Likewise from the text of such a file.
laneops_status laneops_context_set_profile(laneops_context *context, const char *toml);

// The most bytes that laneops_repeat_indices accepts for a result; 16 GiB at first.
laneops_status laneops_context_set_allocation_limit(laneops_context *context, int64_t bytes);

// Sets every element to `value`, which must fit the dtype. A float is truncated for an integer
// dtype.
laneops_status laneops_full_out(const laneops_context *context,
                                laneops_scalar value,
                                const laneops_tensor *out);

// Starts a stream with a seed from the operating system.
laneops_status laneops_generator_from_entropy(laneops_generator *generator);

// Floats, uniform on [0, 1).
laneops_status laneops_rand_out(const laneops_context *context,
                                laneops_generator *generator,
                                const laneops_tensor *out);

// Floats from the standard normal distribution.
laneops_status laneops_randn_out(const laneops_context *context,
                                 laneops_generator *generator,
                                 const laneops_tensor *out);

// Integers, uniform on [low, high). The dtype must hold each exactly.
laneops_status laneops_randint_out(const laneops_context *context,
                                   int64_t low,
                                   int64_t high,
                                   laneops_generator *generator,
                                   const laneops_tensor *out);

// rand on [low, high). Here and below, `generators` has one for each of the `rows` indices of the
// first dim. If `rows` is LANEOPS_SHARED_GENERATOR, it has one for the whole tensor.
laneops_status laneops_uniform_out(const laneops_context *context,
                                   double low,
                                   double high,
                                   laneops_generator *generators,
                                   int64_t rows,
                                   const laneops_tensor *out);

// randn times `std` plus `mean`.
laneops_status laneops_normal_out(const laneops_context *context,
                                  double mean,
                                  double std,
                                  laneops_generator *generators,
                                  int64_t rows,
                                  const laneops_tensor *out);

// randint, perhaps with a generator for each row.
laneops_status laneops_integers_out(const laneops_context *context,
                                    int64_t low,
                                    int64_t high,
                                    laneops_generator *generators,
                                    int64_t rows,
                                    const laneops_tensor *out);

// Positive floats from the exponential distribution, whose mean is `1 / rate`.
laneops_status laneops_exponential_out(const laneops_context *context,
                                       double rate,
                                       laneops_generator *generators,
                                       int64_t rows,
                                       const laneops_tensor *out);

// Draws one i64 index from each row of [rows, n] weights, which are f32, f16 or bf16, into [rows,
// 1].
laneops_status laneops_multinomial_out(const laneops_context *context,
                                       const laneops_tensor *weights,
                                       laneops_generator *generators,
                                       int64_t rows,
                                       const laneops_tensor *out);

// Where `x == other`, as bool or u8. A tensor `other` has the dtype of `x`, and broadcasts.
laneops_status laneops_eq_out(const laneops_context *context,
                              const laneops_tensor *x,
                              laneops_operand other,
                              const laneops_tensor *out);

// Where `x != other`.
laneops_status laneops_ne_out(const laneops_context *context,
                              const laneops_tensor *x,
                              laneops_operand other,
                              const laneops_tensor *out);

// Where `x < other`.
laneops_status laneops_lt_out(const laneops_context *context,
                              const laneops_tensor *x,
                              laneops_operand other,
                              const laneops_tensor *out);

// Where `x <= other`.
laneops_status laneops_le_out(const laneops_context *context,
                              const laneops_tensor *x,
                              laneops_operand other,
                              const laneops_tensor *out);

// Where `x > other`.
laneops_status laneops_gt_out(const laneops_context *context,
                              const laneops_tensor *x,
                              laneops_operand other,
                              const laneops_tensor *out);

// Where `x >= other`.
laneops_status laneops_ge_out(const laneops_context *context,
                              const laneops_tensor *x,
                              laneops_operand other,
                              const laneops_tensor *out);

// Where `x` is zero.
laneops_status laneops_logical_not_out(const laneops_context *context,
                                       const laneops_tensor *x,
                                       const laneops_tensor *out);

// Where neither `x` nor `other` is zero. The two have one dtype, and broadcast.
laneops_status laneops_logical_and_out(const laneops_context *context,
                                       const laneops_tensor *x,
                                       const laneops_tensor *other,
                                       const laneops_tensor *out);

// Where `x` or `other` is not zero.
laneops_status laneops_logical_or_out(const laneops_context *context,
                                      const laneops_tensor *x,
                                      const laneops_tensor *other,
                                      const laneops_tensor *out);

// `a` where `condition` is true, and elsewhere `b`. All three broadcast.
laneops_status laneops_where_out(const laneops_context *context,
                                 const laneops_tensor *condition,
                                 laneops_operand a,
                                 laneops_operand b,
                                 const laneops_tensor *out);

// `x`, with `value` where `mask` is true.
laneops_status laneops_masked_fill_out(const laneops_context *context,
                                       const laneops_tensor *x,
                                       const laneops_tensor *mask,
                                       laneops_scalar value,
                                       const laneops_tensor *out);

// Whether any element is not zero, as bool or u8. NaN is true and -0.0 is false.
laneops_status laneops_any_out(const laneops_context *context,
                               const laneops_tensor *x,
                               const int64_t *dims,
                               int32_t ndims,
                               bool keepdim,
                               const laneops_tensor *out);

// The shape of its result. Only the shape of `x` is read.
laneops_status laneops_any_shape(const laneops_tensor *x,
                                 const int64_t *dims,
                                 int32_t ndims,
                                 bool keepdim,
                                 laneops_shape *shape);

// Whether no element is zero.
laneops_status laneops_all_out(const laneops_context *context,
                               const laneops_tensor *x,
                               const int64_t *dims,
                               int32_t ndims,
                               bool keepdim,
                               const laneops_tensor *out);

// The shape of its result. Only the shape of `x` is read.
laneops_status laneops_all_shape(const laneops_tensor *x,
                                 const int64_t *dims,
                                 int32_t ndims,
                                 bool keepdim,
                                 laneops_shape *shape);

// Whether no element is NaN or infinite.
laneops_status laneops_all_finite_out(const laneops_context *context,
                                      const laneops_tensor *x,
                                      const int64_t *dims,
                                      int32_t ndims,
                                      bool keepdim,
                                      const laneops_tensor *out);

// The shape of its result. Only the shape of `x` is read.
laneops_status laneops_all_finite_shape(const laneops_tensor *x,
                                        const int64_t *dims,
                                        int32_t ndims,
                                        bool keepdim,
                                        laneops_shape *shape);

// The greatest element of each window over the last two dims of [C, H, W] or [N, C, H, W].
laneops_status laneops_max_pool2d_out(const laneops_context *context,
                                      const laneops_tensor *x,
                                      const laneops_pooling *pooling,
                                      const laneops_tensor *out);

// Also puts `row * W + column` of each maximum in `indices`, which is i64: that of the first of
// equal maxima, or of the last NaN.
laneops_status laneops_max_pool2d_with_indices_out(const laneops_context *context,
                                                   const laneops_tensor *x,
                                                   const laneops_pooling *pooling,
                                                   const laneops_tensor *out,
                                                   const laneops_tensor *indices);

// [.., C*r*r, H, W] to [.., C, H*r, W*r], where r is `factor`.
laneops_status laneops_pixel_shuffle_out(const laneops_context *context,
                                         const laneops_tensor *x,
                                         int64_t factor,
                                         const laneops_tensor *out);

// The shape of its result. Only the shape of `x` is read.
laneops_status laneops_pixel_shuffle_shape(const laneops_tensor *x,
                                           int64_t factor,
                                           laneops_shape *shape);

// The inverse of pixel_shuffle.
laneops_status laneops_pixel_unshuffle_out(const laneops_context *context,
                                           const laneops_tensor *x,
                                           int64_t factor,
                                           const laneops_tensor *out);

// The shape of its result. Only the shape of `x` is read.
laneops_status laneops_pixel_unshuffle_shape(const laneops_tensor *x,
                                             int64_t factor,
                                             laneops_shape *shape);

// ONNX's DepthToSpace. `mode` is LANEOPS_DCR or LANEOPS_CRD.
laneops_status laneops_depth_to_space_out(const laneops_context *context,
                                          const laneops_tensor *x,
                                          int64_t block,
                                          int32_t mode,
                                          const laneops_tensor *out);

// The shape of its result. Only the shape of `x` is read.
laneops_status laneops_depth_to_space_shape(const laneops_tensor *x,
                                            int64_t block,
                                            laneops_shape *shape);

// The inverse of depth_to_space.
laneops_status laneops_space_to_depth_out(const laneops_context *context,
                                          const laneops_tensor *x,
                                          int64_t block,
                                          int32_t mode,
                                          const laneops_tensor *out);

// The shape of its result. Only the shape of `x` is read.
laneops_status laneops_space_to_depth_shape(const laneops_tensor *x,
                                            int64_t block,
                                            laneops_shape *shape);

// Dim i of `out` is dim `dims[i]` of `x`.
laneops_status laneops_permute_copy_out(const laneops_context *context,
                                        const laneops_tensor *x,
                                        const int64_t *dims,
                                        int32_t ndims,
                                        const laneops_tensor *out);

// The shape of its result. Only the shape of `x` is read.
laneops_status laneops_permute_copy_shape(const laneops_tensor *x,
                                          const int64_t *dims,
                                          int32_t ndims,
                                          laneops_shape *shape);

// `x` with the order of its elements reversed along `dims`.
laneops_status laneops_flip_out(const laneops_context *context,
                                const laneops_tensor *x,
                                const int64_t *dims,
                                int32_t ndims,
                                const laneops_tensor *out);

// `x` moved round by one of `shifts` along each of `dims`. With no dims, there is one shift, of
// all elements in logical order.
laneops_status laneops_roll_out(const laneops_context *context,
                                const laneops_tensor *x,
                                const int64_t *shifts,
                                const int64_t *dims,
                                int32_t ndims,
                                const laneops_tensor *out);

// The `count` tensors at `tensors`, which have one dtype, joined along `dim`.
laneops_status laneops_cat_out(const laneops_context *context,
                               const laneops_tensor *tensors,
                               int64_t count,
                               int64_t dim,
                               const laneops_tensor *out);

// `x` with a border of `value`. `pad` lists `npad` widths: before and after the last dim, then
// those of the dim before it, and so on. A negative width crops.
laneops_status laneops_pad_out(const laneops_context *context,
                               const laneops_tensor *x,
                               const int64_t *pad,
                               int32_t npad,
                               laneops_scalar value,
                               const laneops_tensor *out);

// The slices of `x` along `dim` that `index`, of i32 or i64, names.
laneops_status laneops_index_select_out(const laneops_context *context,
                                        const laneops_tensor *x,
                                        int64_t dim,
                                        const laneops_tensor *index,
                                        const laneops_tensor *out);

// The rows of a 2-D `weight` that `indices`, of i32 or i64, name.
laneops_status laneops_embedding_out(const laneops_context *context,
                                     const laneops_tensor *indices,
                                     const laneops_tensor *weight,
                                     const laneops_tensor *out);

// Resizes the last two dims to `height` and `width`, by the nearest pixel.
laneops_status laneops_upsample_nearest2d_out(const laneops_context *context,
                                              const laneops_tensor *x,
                                              int64_t height,
                                              int64_t width,
                                              const laneops_tensor *out);

// Likewise by two factors, with the sizes rounded down.
laneops_status laneops_upsample_nearest2d_by_out(const laneops_context *context,
                                                 const laneops_tensor *x,
                                                 double height_factor,
                                                 double width_factor,
                                                 const laneops_tensor *out);

// Each index i, `repeats[i]` times, in the dtype of `repeats`: i32 or i64. `output_size` is null,
// or points to their sum.
laneops_status laneops_repeat_indices_out(const laneops_context *context,
                                          const laneops_tensor *repeats,
                                          const int64_t *output_size,
                                          const laneops_tensor *out);

// The shape of its result. This reads the counts.
laneops_status laneops_repeat_indices_shape(const laneops_context *context,
                                            const laneops_tensor *repeats,
                                            const int64_t *output_size,
                                            laneops_shape *shape);

// Repeats the slices of `x` along `*dim`, or if that is null, its elements. `repeats` holds one
// count per slice, or one for all: laneops_tensor_of(&count, LANEOPS_INT, 64, 0, NULL).
laneops_status laneops_repeat_interleave_out(const laneops_context *context,
                                             const laneops_tensor *x,
                                             const laneops_tensor *repeats,
                                             const int64_t *dim,
                                             const int64_t *output_size,
                                             const laneops_tensor *out);

// The shape of its result. This reads the counts.
laneops_status laneops_repeat_interleave_shape(const laneops_context *context,
                                               const laneops_tensor *x,
                                               const laneops_tensor *repeats,
                                               const int64_t *dim,
                                               const int64_t *output_size,
                                               laneops_shape *shape);

// The message of this thread's last failed call, or "". It lasts until the next one fails.
const char *laneops_last_error(void);

// The library's version, such as "0.1.0".
const char *laneops_version(void);

#ifdef __cplusplus
}
#endif

#endif /* LANEOPS_H */
