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

#define OUT(...) (shape = (laneops_shape){__VA_ARGS__}, allocated(LANEOPS_UINT, 8))
#define NUMBER(value) laneops_operand_scalar(laneops_scalar_int(value))

static void casts_and_images(void) {
  char letters[] = "abcdef";
  laneops_tensor x = BYTES(letters, 1, LIST(3)), image = BYTES(letters, 3, LIST(1, 2, 3));
  const double one = 1, zero = 0;
  OK(laneops_copy_out(context, &x, OUT(2, {2, 3})));
  RESULT_IS("abcabc");
  OK(laneops_convert_out(context, &x, NUMBER(1), NUMBER(-32), OUT(1, {3})));
  RESULT_IS("ABC");
  shape = (laneops_shape){3, {2, 1, 2}};
  OK(laneops_image_to_tensor_out(context, &image, 2, &zero, &one, 1, LIST(2, 0), 2,
                                 allocated(LANEOPS_FLOAT, 32)));
  CHECK(((float *)result.data)[1] == 2 * 'f' && ((float *)result.data)[2] == 2 * 'a');
  OK(laneops_tensor_to_image_out(context, &image, 1, &one, &one, 1, NULL, 0, OUT(3, {2, 3, 1})));
  RESULT_IS("bcdefg");
}

static void masks(void) {
  char letters[] = "abc", truths[] = {0, 1, 0};
  laneops_tensor x = BYTES(letters, 1, LIST(3));
  laneops_tensor mask = laneops_tensor_of(truths, LANEOPS_BOOL, 8, 1, LIST(3));
  shape = (laneops_shape){1, {3}};
#define TRUTHS(call, expected, ...)                           \
  OK(call(context, __VA_ARGS__, allocated(LANEOPS_BOOL, 8))); \
  RESULT_IS(expected)
  TRUTHS(laneops_eq_out, "\0\1\0", &x, NUMBER('b'));
  TRUTHS(laneops_ne_out, "\0\0\0", &x, laneops_operand_tensor(&x));
  TRUTHS(laneops_lt_out, "\1\0\0", &x, NUMBER('b'));
  TRUTHS(laneops_le_out, "\1\1\0", &x, NUMBER('b'));
  TRUTHS(laneops_gt_out, "\0\0\1", &x, NUMBER('b'));
  TRUTHS(laneops_ge_out, "\0\1\1", &x, NUMBER('b'));
  TRUTHS(laneops_logical_not_out, "\1\0\1", &mask);
  TRUTHS(laneops_logical_and_out, "\0\1\0", &mask, &mask);
  TRUTHS(laneops_logical_or_out, "\1\1\1", &x, &x);
  OK(laneops_where_out(context, &mask, laneops_operand_tensor(&x), NUMBER('-'), OUT(1, {3})));
  RESULT_IS("-b-");
  OK(laneops_masked_fill_out(context, &x, &mask, laneops_scalar_int('-'), OUT(1, {3})));
  RESULT_IS("a-c");
}

static void joins_and_gathers(void) {
  char letters[] = "abcd";
  int64_t places[] = {1, 0}, indices[2];
  laneops_tensor x = BYTES(letters, 2, LIST(2, 2)), plane = BYTES(letters, 3, LIST(1, 2, 2));
  laneops_tensor index = laneops_tensor_of(places, LANEOPS_INT, 64, 1, LIST(2)), both[] = {x, x};
  const laneops_tensor query = laneops_shape_query(&shape);
  OK(laneops_cat_out(context, both, 2, 1, &query));
  CHECK(shape.ndim == 2 && shape.sizes[1] == 4);
  OK(laneops_cat_out(context, both, 2, 1, allocated(LANEOPS_UINT, 8)));
  RESULT_IS("ababcdcd");
  OK(laneops_pad_out(context, &x, LIST(1, 0), 2, laneops_scalar_int('-'), OUT(2, {2, 3})));
  RESULT_IS("-ab-cd");
  OK(laneops_flip_out(context, &x, LIST(0, 1), 2, OUT(2, {2, 2})));
  RESULT_IS("dcba");
  OK(laneops_roll_out(context, &x, LIST(1), LIST(0), 1, OUT(2, {2, 2})));
  RESULT_IS("cdab");
  OK(laneops_index_select_out(context, &x, 1, &index, OUT(2, {2, 2})));
  RESULT_IS("badc");
  OK(laneops_embedding_out(context, &index, &x, OUT(2, {2, 2})));
  RESULT_IS("cdab");
  OK(laneops_upsample_nearest2d_out(context, &plane, 2, 4, OUT(3, {1, 2, 4})));
  RESULT_IS("aabbccdd");
  OK(laneops_upsample_nearest2d_by_out(context, &plane, 2, 1, OUT(3, {1, 4, 2})));
  RESULT_IS("ababcdcd");
  const laneops_pooling rows = {{1, 2}, {1, 2}, {0, 0}, {1, 1}, false};
  const laneops_tensor found = laneops_tensor_of(indices, LANEOPS_INT, 64, 3, LIST(1, 2, 1));
  OK(laneops_max_pool2d_out(context, &plane, &rows, OUT(3, {1, 2, 1})));
  RESULT_IS("bd");
  OK(laneops_max_pool2d_with_indices_out(context, &plane, &rows, OUT(3, {1, 2, 1}), &found));
  CHECK(indices[0] == 1 && indices[1] == 3);
  places[1] = 2;
  REFUSED(laneops_embedding_out(context, &index, &x, OUT(2, {2, 2})), DIM, "2");
}

static void sampling(void) {
  float values[2], weights[] = {0, 5, 2, 0};
  int64_t drawn[2];
  laneops_generator rows[] = {{7, 0}, {7, 0}};
  const laneops_tensor floats = laneops_tensor_of(values, LANEOPS_FLOAT, 32, 2, LIST(2, 1));
  const laneops_tensor integers = laneops_tensor_of(drawn, LANEOPS_INT, 64, 2, LIST(2, 1));
  const laneops_tensor table = laneops_tensor_of(weights, LANEOPS_FLOAT, 32, 2, LIST(2, 2));
  OK(laneops_uniform_out(context, 5, 6, rows, 2, &floats));
  CHECK(values[0] == values[1] && 5 <= values[0] && values[0] < 6 && rows[1].offset == 1);
  OK(laneops_normal_out(context, 100, 1, rows, LANEOPS_SHARED_GENERATOR, &floats));
  CHECK(values[0] != values[1] && values[0] > 90 && rows[1].offset == 1);
  OK(laneops_exponential_out(context, 1000, rows, 2, &floats));
  CHECK(0 < values[0] && values[0] < 0.1);
  OK(laneops_integers_out(context, 3, 4, rows, 2, &integers));
  CHECK(drawn[0] == 3 && drawn[1] == 3);
  OK(laneops_multinomial_out(context, &table, rows, 2, &integers));
  CHECK(drawn[0] == 1 && drawn[1] == 0);
}

static int64_t three_threads(void *pool) { return pool ? 3 : 0; }

static void run_in_turn(void *runs, int64_t threads, void (*task)(const void *),
                        const void *argument) {
  for (++*(int *)runs; threads > 0; threads--) task(argument);
}

static void a_pool_of_the_hosts(void) {
  static int runs;
  const laneops_host_pool pool = {&runs, three_threads, run_in_turn}, broken = {NULL, NULL, NULL};
  REFUSED(laneops_context_set_host_pool(context, &broken), INVALID_ARGUMENT, "num_threads");
  OK(laneops_context_set_host_pool(context, &pool));
  OK(laneops_context_set_profile(context,
                                 "version = 1\nparallel_fill_bytes = 1000\nbackend = 'portable'"));
  OK(laneops_full_out(context, laneops_scalar_int(9), OUT(1, {1 << 20})));
  CHECK(laneops_context_num_threads(context) == 3 && runs == 1 &&
        ((char *)result.data)[999999] == 9);
}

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
    casts_and_images();
    masks();
    joins_and_gathers();
    sampling();
    bad_arguments();
  }
  a_pool_of_the_hosts();
  free(result.data);
  laneops_context_free(context);
  laneops_context_free(NULL);
  printf("%d passed, %d failed\n", passed, failed);
  return failed != 0;
}
