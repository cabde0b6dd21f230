// What Go calls: tb_TF_Name for each function in api.h, and the few routines
// that must be in C, because they are deleters or save crossings.
#ifndef TENSORBRIDGE_SHIM_H
#define TENSORBRIDGE_SHIM_H

#include <stdlib.h>

#include "types.h"

#include "api.h"

#define TB_VALUE(result, name, parameters, arguments) result tb_##name parameters;
#define TB_VOID(name, parameters, arguments) void tb_##name parameters;
TB_API(TB_VALUE, TB_VOID)
#undef TB_VALUE
#undef TB_VOID

// tb_open is dlopen. On failure it returns NULL and sets *error, which the
// caller frees; dlerror is per thread, so Go cannot ask for it afterwards.
void *tb_open(const char *path, int flags, char **error);
// tb_file_of returns the file that defines a symbol, or NULL if none does.
const char *tb_file_of(void *library, const char *symbol);
// tb_version returns what the library's TF_Version says, or NULL if it has none.
const char *tb_version(void *library);
// tb_ask calls a function of the library that returns a bool, or returns -1 if there is none.
int tb_ask(void *library, const char *symbol);
// tb_bind resolves all of api.h. It returns the first missing name, or NULL.
const char *tb_bind(void *library);

// These are TF_NewSession and TFE_NewContext, whose threads then take no signals but faults.
TF_Session *tb_new_session(TF_Graph *graph, const TF_SessionOptions *options, TF_Status *status);
TFE_Context *tb_new_context(const TFE_ContextOptions *options, TF_Status *status);

// Addresses in these structs are integers, because the structs lie in Go memory
// that the collector does not scan. Whatever they point to is pinned.

enum {
  TB_LENT,     // data is Go's; the deleter counts the loan down
  TB_GIVEN,    // data is from tb_alloc; the deleter frees it
  TB_BORROWED, // tensor exists already, and stays its owner's
  TB_SPARE,    // the same, unless TensorFlow keeps its buffer: then it is deleted and set to NULL
};

typedef struct {
  uintptr_t data, dims;
  size_t size;
  int32_t dtype, rank, mode;
} tb_feed;

enum { TB_INLINE_RANK = 6 };

typedef struct {
  void *data;
  size_t size;
  int32_t dtype, rank;
  int64_t dims[TB_INLINE_RANK]; // the first dims only, if there are more
} tb_result;

typedef struct {
  int64_t loans;    // one for each live TB_LENT tensor, and one for the Frame
  uintptr_t handle; // the Frame's cgo.Handle, once it stops waiting
  uintptr_t feeds, feed_tensors, results, result_tensors;
  int32_t feed_count, result_count;
  int32_t may_block, one_thread; // 0 or 1
} tb_frame;

// tb_set_parallelism bounds the threads of the ops that this thread runs. It is NULL
// if the library hides it.
extern void (*tb_set_parallelism)(int);

// tb_run makes the feeds, runs, and describes the results. It returns NULL, or
// a failed status that the caller deletes.
TF_Status *tb_run(tb_frame *frame, TF_Session *session, const char *options, size_t options_size,
                  const char *inputs, const char *outputs, const char *targets, int target_count,
                  TF_Buffer *metadata);
// tb_finish deletes the frame's tensors, and frees what was given but never fed.
void tb_finish(tb_frame *frame);
void tb_describe(const TF_Tensor *tensor, tb_result *result);

// tb_alloc returns aligned memory for tb_give, or NULL.
void *tb_alloc(size_t size);
// tb_give makes a tensor that frees data. It takes data even when it fails.
TF_Tensor *tb_give(int32_t dtype, const int64_t *dims, int rank, void *data, size_t size);
// tb_give_strings is tb_give for an array of TF_TStrings. It mallocs room for each
// long one's text, which the caller fills. It returns NULL if it cannot.
TF_Tensor *tb_give_strings(const int64_t *dims, int rank, void *data, size_t size);
void tb_given(int64_t *blocks, int64_t *bytes);

#endif
