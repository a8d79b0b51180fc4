/* A process that cannot start a thread gets answers all the same, and is not aborted. */
#define _POSIX_C_SOURCE 200112L
#include <laneops.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  /* No system can give a thread a stack of 2^60 bytes. */
  setenv("RUST_MIN_STACK", "1152921504606846976", 1);
  setenv("RAYON_NUM_THREADS", "4", 1);
  unsetenv("OMP_NUM_THREADS");
  laneops_context *context;
  if (laneops_context_new(&context) != LANEOPS_OK) return EXIT_FAILURE;
  bool holds = laneops_context_num_threads(context) == 1 &&
               laneops_context_set_num_threads(context, 2) == LANEOPS_ERROR_SYSTEM &&
               laneops_context_num_threads(context) == 1;
  laneops_context_free(context);
  printf("%d passed, %d failed\n", holds, !holds);
  return holds ? EXIT_SUCCESS : EXIT_FAILURE;
}
