// The types of TensorFlow's C API that api.h mentions.
#ifndef TENSORBRIDGE_TYPES_H
#define TENSORBRIDGE_TYPES_H

#include <stddef.h>
#include <stdint.h>

typedef unsigned TF_Code;
typedef unsigned TF_DataType;

typedef struct TF_DeviceList TF_DeviceList;
typedef struct TF_Function TF_Function;
typedef struct TF_FunctionOptions TF_FunctionOptions;
typedef struct TF_Graph TF_Graph;
typedef struct TF_ImportGraphDefOptions TF_ImportGraphDefOptions;
typedef struct TF_Library TF_Library;
typedef struct TF_Operation TF_Operation;
typedef struct TF_OperationDescription TF_OperationDescription;
typedef struct TF_Session TF_Session;
typedef struct TF_SessionOptions TF_SessionOptions;
typedef struct TF_Status TF_Status;
typedef struct TF_Tensor TF_Tensor;
typedef struct TFE_Context TFE_Context;
typedef struct TFE_ContextOptions TFE_ContextOptions;
typedef struct TFE_TensorHandle TFE_TensorHandle;

typedef struct {
  const void *data;
  size_t length;
  void (*data_deallocator)(void *, size_t);
} TF_Buffer;

typedef struct {
  TF_Operation *oper;
  int index;
} TF_Output;

#endif
