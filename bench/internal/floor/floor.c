#include "floor.h"

#include <string.h>

static void leave(void* data, size_t size, void* arg) {}

static TF_Tensor* feed(const floor_input* in, bool copy) {
  if (in->ready) return in->ready;
  if (in->dtype == TF_STRING) {
    TF_TString* strings = in->data;
    const char* text = copy ? in->copied : in->text;
    for (size_t i = 0, at = 0; i < in->size / sizeof *strings; at += in->lengths[i++]) {
      if (copy) memcpy(in->copied + at, in->text + at, in->lengths[i]);
      TF_TString_AssignView(&strings[i], text + at, in->lengths[i]);
    }
  } else if (copy) {
    TF_Tensor* t = TF_AllocateTensor(in->dtype, in->dims, in->rank, in->size);
    memcpy(TF_TensorData(t), in->data, in->size);
    return t;
  }
  return TF_NewTensor(in->dtype, in->dims, in->rank, in->data, in->size, leave, NULL);
}

static void copy_out(floor_call* c, const void* data, size_t size, size_t* at) {
  if (*at + size > c->copied_size) {
    c->copied_size = 2 * (*at + size);
    c->copied = realloc(c->copied, c->copied_size);
  }
  memcpy(c->copied + *at, data, size);
  *at += size;
}

static void fetch(floor_call* c, const TF_Tensor* t, size_t* at) {
  if (TF_TensorType(t) != TF_STRING) {
    copy_out(c, TF_TensorData(t), TF_TensorByteSize(t), at);
    return;
  }
  const TF_TString* s = TF_TensorData(t);
  for (int64_t n = TF_TensorElementCount(t); n > 0; n--, s++) {
    copy_out(c, TF_TString_GetDataPointer(s), TF_TString_GetSize(s), at);
  }
}

void floor_run(floor_call* c, int n, bool keep) {
  while (n-- > 0) {
    for (int i = 0; i < c->inputs; i++) c->fed[i] = feed(&c->in[i], c->copy_in);
    TF_SessionRun(c->session, NULL, c->feeds, c->fed, c->inputs, c->fetches, c->fetched, c->outputs,
                  c->operations, c->targets, NULL, c->status);
    for (int i = 0; i < c->inputs; i++) {
      if (!c->in[i].ready) TF_DeleteTensor(c->fed[i]);
    }
    if (TF_GetCode(c->status) != TF_OK || (keep && n == 0)) return;
    size_t at = 0;
    for (int i = 0; i < c->outputs; i++) {
      if (c->copy_out) fetch(c, c->fetched[i], &at);
      TF_DeleteTensor(c->fetched[i]);
    }
  }
}
