#include "_cgo_export.h"
#include "shim.h"

enum { ALIGNMENT = 64, DTYPE_UINT8 = 4, DTYPE_STRING = 7 };

// TensorFlow's own threads, and Python's eager ops, flush denormals to zero. A
// graph run on the caller's thread must too, or its answers would depend on
// where it ran.
#if defined(__x86_64__)
#include <xmmintrin.h>
static const uint64_t FLUSH_DENORMALS = 0x8040;
static uint64_t float_mode(void) { return _mm_getcsr(); }
static void set_float_mode(uint64_t mode) { _mm_setcsr((unsigned)mode); }
#elif defined(__aarch64__)
static const uint64_t FLUSH_DENORMALS = 1 << 24;
static uint64_t float_mode(void) {
  uint64_t mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
static void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#else
#error "tensorbridge supports x86-64 and arm64"
#endif

static int64_t given_blocks, given_bytes;

// malloc maps large blocks afresh, and each page then faults. TensorFlow's
// allocator reuses them, so a large block lies in a tensor, after its address.
enum { LARGE_BLOCK = 256 << 10 };

static void *alloc_large(size_t size) {
  int64_t length = ALIGNMENT + size;
  TF_Tensor *home = tb_TF_AllocateTensor(DTYPE_UINT8, &length, 1, length);
  char *start = tb_TF_TensorData(home);
  if (!start) {
    tb_TF_DeleteTensor(home);
    return NULL;
  }
  *(TF_Tensor **)start = home;
  return start + ALIGNMENT;
}

void *tb_alloc(size_t size) {
  void *data = size >= LARGE_BLOCK ? alloc_large(size) : aligned_alloc(ALIGNMENT, (size / ALIGNMENT + 1) * ALIGNMENT);
  if (!data) return NULL;
  __atomic_add_fetch(&given_blocks, 1, __ATOMIC_RELAXED);
  __atomic_add_fetch(&given_bytes, size, __ATOMIC_RELAXED);
  return data;
}

static void free_given(void *data, size_t size, void *unused) {
  (void)unused;
  if (size >= LARGE_BLOCK) {
    tb_TF_DeleteTensor(*(TF_Tensor **)((char *)data - ALIGNMENT));
  } else {
    free(data);
  }
  __atomic_sub_fetch(&given_blocks, 1, __ATOMIC_RELAXED);
  __atomic_sub_fetch(&given_bytes, size, __ATOMIC_RELAXED);
}

void tb_given(int64_t *blocks, int64_t *bytes) {
  *blocks = __atomic_load_n(&given_blocks, __ATOMIC_RELAXED);
  *bytes = __atomic_load_n(&given_bytes, __ATOMIC_RELAXED);
}

TF_Tensor *tb_give(int32_t dtype, const int64_t *dims, int rank, void *data, size_t size) {
  return tb_TF_NewTensor(dtype, dims, rank, data, size, free_given, NULL);
}

// A TF_TString whose text lies elsewhere, if is_large says so.
typedef struct {
  size_t size, capacity;
  char *text;
} tstring;

static int is_large(const tstring *s) { return (s->size & 3) == 1; }

// TensorFlow empties a string whose text it frees or takes, so none is freed twice.
static void free_strings(void *data, size_t size, void *unused) {
  tstring *strings = data;
  for (size_t i = 0; i < size / sizeof *strings; i++) {
    if (is_large(&strings[i])) free(strings[i].text);
  }
  free_given(data, size, unused);
}

TF_Tensor *tb_give_strings(const int64_t *dims, int rank, void *data, size_t size) {
  tstring *strings = data;
  for (size_t i = 0; i < size / sizeof *strings; i++) {
    tstring *s = &strings[i];
    if (!is_large(s)) continue;
    if (!(s->text = malloc(s->capacity + 1))) {
      free_strings(data, size, NULL);
      return NULL;
    }
    s->text[s->capacity] = 0;
  }
  return tb_TF_NewTensor(DTYPE_STRING, dims, rank, data, size, free_strings, NULL);
}

static void end_loan(void *data, size_t size, void *arg) {
  (void)data, (void)size;
  tb_frame *frame = arg;
  if (__atomic_sub_fetch(&frame->loans, 1, __ATOMIC_ACQ_REL) == 0) tensorbridgeLoanEnded(frame->handle);
}

void tb_describe(const TF_Tensor *tensor, tb_result *result) {
  result->dtype = tb_TF_TensorType(tensor);
  result->rank = tb_TF_NumDims(tensor);
  int empty = 0;
  for (int d = 0; d < result->rank; d++) {
    int64_t size = tb_TF_Dim(tensor, d);
    if (d < TB_INLINE_RANK) result->dims[d] = size;
    empty |= size == 0;
  }
  // An empty tensor may have no buffer, and then asking about its buffer crashes.
  result->size = empty ? 0 : tb_TF_TensorByteSize(tensor);
  result->data = empty ? NULL : tb_TF_TensorData(tensor);
}

// TF_NewTensor fails only for a buffer that is too short, which a Frame never makes.
static void make_feeds(tb_frame *frame) {
  tb_feed *feeds = (tb_feed *)frame->feeds;
  TF_Tensor **tensors = (TF_Tensor **)frame->feed_tensors;
  for (int i = 0; i < frame->feed_count; i++) {
    tb_feed *f = &feeds[i];
    const int64_t *dims = (const int64_t *)f->dims;
    if (f->mode == TB_LENT) {
      frame->loans++; // no other thread has seen the frame yet
      tensors[i] = tb_TF_NewTensor(f->dtype, dims, f->rank, (void *)f->data, f->size, end_loan, frame);
    } else if (f->mode == TB_GIVEN) {
      tensors[i] = tb_give(f->dtype, dims, f->rank, (void *)f->data, f->size);
    }
  }
}

// TensorFlow's queues know a blocked run by the address of an object on its
// caller's stack, and remember a cancelled one for as long as another is blocked
// ahead of it. A later run at that address could never be cancelled, not even by
// closing the session. So after each failure a thread runs such graphs at another
// depth.
enum { DEPTH_STEP = 64, DEPTHS = 4096 };
static __thread unsigned failed_runs;

TF_Status *tb_run(tb_frame *frame, TF_Session *session, const char *options, size_t options_size,
                  const char *inputs, const char *outputs, const char *targets, int target_count,
                  TF_Buffer *metadata) {
  make_feeds(frame);
  TF_Tensor **fetched = (TF_Tensor **)frame->result_tensors;
  TF_Buffer run_options = {options, options_size, NULL};
  TF_Status *status = tb_TF_NewStatus();

  char shift[DEPTH_STEP * (frame->may_block ? 1 + failed_runs % DEPTHS : 1)];
  uint64_t mode = float_mode();
  set_float_mode(mode | FLUSH_DENORMALS);
  int is_bounded = frame->one_thread && tb_set_parallelism;
  if (is_bounded) tb_set_parallelism(1);
  tb_TF_SessionRun(session, options_size ? &run_options : NULL, (const TF_Output *)inputs,
                   (TF_Tensor **)frame->feed_tensors, frame->feed_count, (const TF_Output *)outputs, fetched,
                   frame->result_count, (const TF_Operation *const *)targets, target_count, metadata, status);
  if (is_bounded) tb_set_parallelism(INT32_MAX);
  set_float_mode(mode);
  __asm__ volatile("" : : "r"(shift)); // or the compiler drops it

  if (tb_TF_GetCode(status) != 0) {
    failed_runs += frame->may_block;
    return status;
  }
  tb_TF_DeleteStatus(status);
  for (int i = 0; i < frame->result_count; i++) tb_describe(fetched[i], (tb_result *)frame->results + i);
  return NULL;
}

void tb_finish(tb_frame *frame) {
  TF_Tensor **fetched = (TF_Tensor **)frame->result_tensors;
  for (int i = 0; i < frame->result_count; i++) {
    if (fetched[i]) tb_TF_DeleteTensor(fetched[i]);
  }
  tb_feed *feeds = (tb_feed *)frame->feeds;
  TF_Tensor **fed = (TF_Tensor **)frame->feed_tensors;
  for (int i = 0; i < frame->feed_count; i++) {
    if (feeds[i].mode == TB_BORROWED) continue;
    // TF_TensorMaybeMove changes nothing. It answers whether the buffer is unshared.
    if (feeds[i].mode == TB_SPARE && tb_TF_TensorMaybeMove(fed[i])) continue;
    if (fed[i]) {
      tb_TF_DeleteTensor(fed[i]);
      fed[i] = NULL;
    } else if (feeds[i].mode == TB_GIVEN) {
      free_given((void *)feeds[i].data, feeds[i].size, NULL);
    }
  }
}
