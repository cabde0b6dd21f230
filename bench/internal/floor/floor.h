#include <stdbool.h>
#include <stdlib.h>

#include "tensorflow/c/c_api.h"

typedef struct {
  TF_Session* session;
  TF_Status* status;
  int inputs, outputs, targets;
  const TF_Operation** operations;
  TF_Output *feeds, *fetches;
  TF_Tensor **fed, **fetched;
} floor_call;

// floor_wrap makes a tensor on data, which must be aligned and outlive it.
TF_Tensor* floor_wrap(TF_DataType dtype, const int64_t* dims, int rank, void* data, size_t size);

// floor_run makes n calls. With keep, the caller deletes the last one's outputs.
void floor_run(floor_call* c, int n, bool keep);
