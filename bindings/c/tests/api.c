/* Calls every function of the installed library, with good arguments and with bad ones. */
#include <laneops.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int passed, failed;
static laneops_context *context;

static void check(bool holds, const char *claim, int line) {
  if (!holds) fprintf(stderr, "line %d: %s (last error: %s)\n", line, claim, laneops_last_error());
  ++*(holds ? &passed : &failed);
}

#define CHECK(claim) check(claim, #claim, __LINE__)
#define OK(call) CHECK((call) == LANEOPS_OK)
#define REFUSED(call, status, words) \
  CHECK((call) == LANEOPS_ERROR_##status && strstr(laneops_last_error(), words))
#define LIST(...) ((const int64_t[]){__VA_ARGS__})
#define BYTES(data, ndim, shape) laneops_tensor_of(data, LANEOPS_UINT, 8, ndim, shape)

/* A result that valgrind watches: on the heap, of the exact size, and uninitialised. */
static laneops_shape shape;
static laneops_tensor result;

static const laneops_tensor *allocated(uint8_t code, uint8_t bits) {
  size_t size = bits / 8;
  for (int dim = 0; dim < shape.ndim; dim++) size *= (size_t)shape.sizes[dim];
  free(result.data);
  result = laneops_tensor_of(malloc(size), code, bits, shape.ndim, shape.sizes);
  return &result;
}

#define RESULT_IS(text) CHECK(memcmp(result.data, text, sizeof(text) - 1) == 0)

static void rearranging(void) {
  char letters[] = "abcdefgh";
  laneops_tensor deep = BYTES(letters, 3, LIST(8, 1, 1)), wide = BYTES(letters, 3, LIST(1, 2, 4));
  OK(laneops_pixel_shuffle_shape(&deep, 2, &shape));
  CHECK(shape.ndim == 3 && shape.sizes[0] == 2 && shape.sizes[2] == 2);
  OK(laneops_pixel_shuffle_out(context, &deep, 2, allocated(LANEOPS_UINT, 8)));
  RESULT_IS("abcdefgh");
  OK(laneops_depth_to_space_shape(&deep, 2, &shape));
  OK(laneops_depth_to_space_out(context, &deep, 2, LANEOPS_DCR, allocated(LANEOPS_UINT, 8)));
  RESULT_IS("acegbdfh");
  OK(laneops_pixel_unshuffle_shape(&wide, 2, &shape));
  OK(laneops_pixel_unshuffle_out(context, &wide, 2, allocated(LANEOPS_UINT, 8)));
  RESULT_IS("acbdegfh");
  OK(laneops_space_to_depth_shape(&wide, 2, &shape));
  OK(laneops_space_to_depth_out(context, &wide, 2, LANEOPS_CRD, allocated(LANEOPS_UINT, 8)));
  RESULT_IS("acbdegfh");
  OK(laneops_permute_copy_shape(&wide, LIST(0, -1, 1), 3, &shape));
  OK(laneops_permute_copy_out(context, &wide, LIST(0, -1, 1), 3, allocated(LANEOPS_UINT, 8)));
  RESULT_IS("aebfcgdh");
}

static void reductions_and_repeats(void) {
  float values[] = {0, 0, 1, NAN};
  laneops_tensor x = laneops_tensor_of(values, LANEOPS_FLOAT, 32, 2, LIST(2, 2));
  OK(laneops_any_shape(&x, LIST(1), 1, true, &shape));
  OK(laneops_any_out(context, &x, LIST(1), 1, true, allocated(LANEOPS_BOOL, 8)));
  RESULT_IS("\0\1");
  OK(laneops_all_shape(&x, NULL, LANEOPS_ALL_DIMS, false, &shape));
  OK(laneops_all_out(context, &x, NULL, LANEOPS_ALL_DIMS, false, allocated(LANEOPS_UINT, 8)));
  RESULT_IS("\0");
  OK(laneops_all_finite_shape(&x, NULL, 0, false, &shape));
  OK(laneops_all_finite_out(context, &x, NULL, 0, false, allocated(LANEOPS_BOOL, 8)));
  RESULT_IS("\1\1\1\0");

  int32_t counts[] = {2, 0, 1};
  char letters[] = "abc";
  laneops_tensor repeats = laneops_tensor_of(counts, LANEOPS_INT, 32, 1, LIST(3));
  laneops_tensor text = BYTES(letters, 1, LIST(3));
  OK(laneops_repeat_indices_shape(context, &repeats, NULL, &shape));
  OK(laneops_repeat_indices_out(context, &repeats, LIST(3), allocated(LANEOPS_INT, 32)));
  RESULT_IS("\0\0\0\0\0\0\0\0\2\0\0\0");
  REFUSED(laneops_repeat_indices_out(context, &repeats, LIST(4), &result), INVALID_ARGUMENT,
          "is 4");
  repeats.ndim = 0;
  OK(laneops_repeat_interleave_shape(context, &text, &repeats, NULL, NULL, &shape));
  OK(laneops_repeat_interleave_out(context, &text, &repeats, LIST(0), NULL,
                                   allocated(LANEOPS_UINT, 8)));
  RESULT_IS("aabbcc");
}

static void makers(void) {
  laneops_generator generator = {42, 0}, fresh;
  shape = (laneops_shape){1, {1001}};
  OK(laneops_full_out(context, laneops_scalar_float(2.9), allocated(LANEOPS_INT, 16)));
  CHECK(((int16_t *)result.data)[1000] == 2);
  OK(laneops_full_out(context, laneops_scalar_bool(true), allocated(LANEOPS_BFLOAT, 16)));
  RESULT_IS("\x80\x3f");
  OK(laneops_randint_out(context, 0, 1LL << 32, &generator, allocated(LANEOPS_UINT, 32)));
  CHECK(*(uint32_t *)result.data == 0x9ceaf053 && generator.offset == 251);
  REFUSED(laneops_rand_out(context, &generator, &result), DTYPE, "rand: dtype: is u32");
  REFUSED(laneops_rand_out(context, NULL, &result), INVALID_ARGUMENT, "generator");
  CHECK(generator.offset == 251);
  OK(laneops_generator_from_entropy(&fresh));
  OK(laneops_rand_out(context, &fresh, allocated(LANEOPS_FLOAT, 32)));
  CHECK(((float *)result.data)[1000] >= 0 && ((float *)result.data)[1000] < 1);
  OK(laneops_randn_out(context, &fresh, allocated(LANEOPS_FLOAT, 64)));
  CHECK(fabs(((double *)result.data)[1000]) < 10 && fresh.offset == 752);
}

/* Spoils one field of a good input, which must be refused. */
#define SPOILED(change, status, words)                                         \
  do {                                                                         \
    laneops_tensor bad = x;                                                    \
    bad.change;                                                                \
    REFUSED(laneops_pixel_shuffle_out(context, &bad, 2, &out), status, words); \
  } while (0)

static void bad_arguments(void) {
  char memory[] = "abcdwxyz";
  laneops_tensor x = BYTES(memory, 3, LIST(4, 1, 1)), out = BYTES(memory + 4, 3, LIST(1, 2, 2));
  REFUSED(laneops_pixel_shuffle_out(NULL, &x, 2, &out), INVALID_ARGUMENT, "context: is a null");
  REFUSED(laneops_pixel_shuffle_out(context, NULL, 2, &out), INVALID_ARGUMENT, "x: is a null");
  REFUSED(laneops_pixel_shuffle_out(context, &x, 2, NULL), INVALID_ARGUMENT, "out: is a null");
  REFUSED(laneops_pixel_shuffle_shape(&x, 2, NULL), INVALID_ARGUMENT, "shape: is a null");
  REFUSED(laneops_pixel_shuffle_out(context, &x, -2, &out), INVALID_ARGUMENT, "factor: -2");
  REFUSED(laneops_pixel_shuffle_out(context, &x, 1LL << 32, &out), OVERFLOW, "4294967296");
  REFUSED(laneops_pixel_shuffle_out(context, &x, 1, &out), SHAPE, "needs [4, 1, 1]");
  REFUSED(laneops_depth_to_space_out(context, &x, 2, 7, &out), INVALID_ARGUMENT, "mode: 7");
  REFUSED(laneops_any_out(context, &x, LIST(3), 1, false, &out), DIM, "3 is out of range");
  REFUSED(laneops_any_out(context, &x, NULL, 1, false, &out), INVALID_ARGUMENT, "null");
  REFUSED(laneops_full_out(context, laneops_scalar_int(256), &out), OVERFLOW, "256");
  SPOILED(data = NULL, INVALID_ARGUMENT, "x: data: is null");
  SPOILED(shape = NULL, INVALID_ARGUMENT, "null");
  SPOILED(shape = LIST(-4, 1, 1), INVALID_ARGUMENT, "-4");
  SPOILED(ndim = 17, SHAPE, "17");
  SPOILED(ndim = -1, SHAPE, "-1");
  SPOILED(dtype.code = 5, DTYPE, "complex");
  SPOILED(dtype.lanes = 4, DTYPE, "4 lanes");
  SPOILED(dtype.code = LANEOPS_INT, DTYPE, "must be i8");
  SPOILED(device.device_type = 2, INVALID_ARGUMENT, "CPU");
  SPOILED(strides = LIST(INT64_MIN, 1, 1), OVERFLOW, "strides");
  SPOILED(byte_offset = UINT64_MAX, OVERFLOW, "byte_offset");
  SPOILED(byte_offset = 1, OVERLAP, "overlaps an input");
  out.strides = LIST(0, 1, 1);
  REFUSED(laneops_pixel_shuffle_out(context, &x, 2, &out), OVERLAP, "out: strides");
  CHECK(strcmp(memory, "abcdwxyz") == 0);
}

int main(void) {
  CHECK(*laneops_last_error() == '\0' && *laneops_version() != '\0');
  REFUSED(laneops_context_new(NULL), INVALID_ARGUMENT, "null");
  OK(laneops_context_new(&context));
  REFUSED(laneops_context_set_backend(context, "sse9"), BACKEND, "portable");
  REFUSED(laneops_context_set_backend(context, NULL), INVALID_ARGUMENT, "name");
  REFUSED(laneops_context_set_num_threads(context, 0), INVALID_ARGUMENT, "got 0");
  REFUSED(laneops_context_load_profile(context, "missing.toml"), PROFILE, "missing.toml");
  OK(laneops_context_set_num_threads(context, 1));
  CHECK(laneops_context_num_threads(context) == 1 && laneops_context_num_threads(NULL) == 0);
  OK(laneops_context_set_allocation_limit(context, 1 << 20));
  const char *backends[] = {laneops_context_backend(context), "portable", "scalar", "hifi"};
  for (int i = 0; i < 4; i++) {
    OK(laneops_context_set_backend(context, backends[i]));
    CHECK(strcmp(laneops_context_backend(context), backends[i]) == 0);
    rearranging();
    reductions_and_repeats();
    makers();
    bad_arguments();
  }
  free(result.data);
  laneops_context_free(context);
  laneops_context_free(NULL);
  printf("%d passed, %d failed\n", passed, failed);
  return failed != 0;
}
