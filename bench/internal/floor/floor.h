#include <stdbool.h>
#include <stdlib.h>

#include "tensorflow/c/c_api.h"

typedef struct {
  TF_DataType dtype;
  int rank;
  int64_t dims[8];
  size_t size;       // of data, in bytes
  void* data;        // aligned
  char* text;        // for strings: all their bytes,
  size_t* lengths;   // how many belong to each,
  char* copied;      // and where copy_in puts them
  TF_Tensor* ready;  // if set, it is fed as it is
} floor_input;

typedef struct {
  TF_Session* session;
  TF_Status* status;
  int inputs, outputs, targets;
  const TF_Operation** operations;
  TF_Output *feeds, *fetches;
  floor_input* in;
  TF_Tensor **fed, **fetched;
  bool copy_in, copy_out;
  char* copied;  // where copy_out writes
  size_t copied_size;
} floor_call;

// floor_run makes n calls. With keep, the caller deletes the last one's outputs.
void floor_run(floor_call* c, int n, bool keep);
