#include "floor.h"

static void leave(void* data, size_t size, void* arg) {}

TF_Tensor* floor_wrap(TF_DataType dtype, const int64_t* dims, int rank, void* data, size_t size) {
  return TF_NewTensor(dtype, dims, rank, data, size, leave, NULL);
}

void floor_run(floor_call* c, int n, bool keep) {
  while (n-- > 0) {
    TF_SessionRun(c->session, NULL, c->feeds, c->fed, c->inputs, c->fetches, c->fetched, c->outputs,
                  c->operations, c->targets, NULL, c->status);
    if (TF_GetCode(c->status) != TF_OK || (keep && n == 0)) return;
    for (int i = 0; i < c->outputs; i++) TF_DeleteTensor(c->fetched[i]);
  }
}
