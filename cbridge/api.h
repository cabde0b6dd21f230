// Every function of TensorFlow's C API that cbridge uses, declared once.
// A test compiles this list against the real headers.
#ifndef TENSORBRIDGE_API_H
#define TENSORBRIDGE_API_H

#include <stddef.h>

typedef void (*tb_deleter)(void *data, size_t size, void *arg);

// VALUE(result, name, parameters, arguments) or VOID(name, parameters, arguments).
#define TB_API(VALUE, VOID) \
  VALUE(const char *, TF_Version, (void), ()) \
  VALUE(TF_Status *, TF_NewStatus, (void), ()) \
  VOID(TF_DeleteStatus, (TF_Status *a), (a)) \
  VALUE(TF_Code, TF_GetCode, (const TF_Status *a), (a)) \
  VALUE(const char *, TF_Message, (const TF_Status *a), (a)) \
  VALUE(TF_Buffer *, TF_NewBuffer, (void), ()) \
  VOID(TF_DeleteBuffer, (TF_Buffer *a), (a)) \
  VALUE(TF_Tensor *, TF_NewTensor, (TF_DataType a, const int64_t *b, int c, void *d, size_t e, tb_deleter f, void *g), (a, b, c, d, e, f, g)) \
  VALUE(TF_Tensor *, TF_AllocateTensor, (TF_DataType a, const int64_t *b, int c, size_t d), (a, b, c, d)) \
  VOID(TF_TensorFromProto, (const TF_Buffer *a, TF_Tensor *b, TF_Status *c), (a, b, c)) \
  VALUE(TF_Tensor *, TF_TensorMaybeMove, (TF_Tensor *a), (a)) \
  VOID(TF_DeleteTensor, (TF_Tensor *a), (a)) \
  VALUE(TF_DataType, TF_TensorType, (const TF_Tensor *a), (a)) \
  VALUE(int, TF_NumDims, (const TF_Tensor *a), (a)) \
  VALUE(int64_t, TF_Dim, (const TF_Tensor *a, int b), (a, b)) \
  VALUE(size_t, TF_TensorByteSize, (const TF_Tensor *a), (a)) \
  VALUE(void *, TF_TensorData, (const TF_Tensor *a), (a)) \
  VALUE(TF_Graph *, TF_NewGraph, (void), ()) \
  VOID(TF_DeleteGraph, (TF_Graph *a), (a)) \
  VALUE(TF_ImportGraphDefOptions *, TF_NewImportGraphDefOptions, (void), ()) \
  VOID(TF_DeleteImportGraphDefOptions, (TF_ImportGraphDefOptions *a), (a)) \
  VOID(TF_ImportGraphDefOptionsSetPrefix, (TF_ImportGraphDefOptions *a, const char *b), (a, b)) \
  VOID(TF_GraphImportGraphDef, (TF_Graph *a, const TF_Buffer *b, const TF_ImportGraphDefOptions *c, TF_Status *d), (a, b, c, d)) \
  VOID(TF_GraphToGraphDef, (TF_Graph *a, TF_Buffer *b, TF_Status *c), (a, b, c)) \
  VOID(TF_GraphGetOpDef, (TF_Graph *a, const char *b, TF_Buffer *c, TF_Status *d), (a, b, c, d)) \
  VALUE(TF_Operation *, TF_GraphOperationByName, (TF_Graph *a, const char *b), (a, b)) \
  VALUE(int, TF_GraphGetTensorNumDims, (TF_Graph *a, TF_Output b, TF_Status *c), (a, b, c)) \
  VOID(TF_GraphGetTensorShape, (TF_Graph *a, TF_Output b, int64_t *c, int d, TF_Status *e), (a, b, c, d, e)) \
  VALUE(const char *, TF_OperationName, (TF_Operation *a), (a)) \
  VALUE(int, TF_OperationNumOutputs, (TF_Operation *a), (a)) \
  VALUE(TF_DataType, TF_OperationOutputType, (TF_Output a), (a)) \
  VALUE(TF_OperationDescription *, TF_NewOperation, (TF_Graph *a, const char *b, const char *c), (a, b, c)) \
  VOID(TF_SetDevice, (TF_OperationDescription *a, const char *b), (a, b)) \
  VOID(TF_AddInput, (TF_OperationDescription *a, TF_Output b), (a, b)) \
  VOID(TF_AddInputList, (TF_OperationDescription *a, const TF_Output *b, int c), (a, b, c)) \
  VOID(TF_AddControlInput, (TF_OperationDescription *a, TF_Operation *b), (a, b)) \
  VOID(TF_SetAttrValueProto, (TF_OperationDescription *a, const char *b, const void *c, size_t d, TF_Status *e), (a, b, c, d, e)) \
  VALUE(TF_Operation *, TF_FinishOperation, (TF_OperationDescription *a, TF_Status *b), (a, b)) \
  VOID(TF_AddGradientsWithPrefix, (TF_Graph *a, const char *b, TF_Output *c, int d, TF_Output *e, int f, TF_Output *g, TF_Status *h, TF_Output *i), (a, b, c, d, e, f, g, h, i)) \
  VALUE(TF_Function *, TF_GraphToFunction, (const TF_Graph *a, const char *b, unsigned char c, int d, const TF_Operation *const *e, int f, const TF_Output *g, int h, const TF_Output *i, const char *const *j, const TF_FunctionOptions *k, const char *l, TF_Status *m), (a, b, c, d, e, f, g, h, i, j, k, l, m)) \
  VOID(TF_GraphCopyFunction, (TF_Graph *a, const TF_Function *b, const TF_Function *c, TF_Status *d), (a, b, c, d)) \
  VOID(TF_DeleteFunction, (TF_Function *a), (a)) \
  VALUE(TF_Buffer *, TF_GetAllOpList, (void), ()) \
  VALUE(TF_Buffer *, TF_GetRegisteredKernelsForOp, (const char *a, TF_Status *b), (a, b)) \
  VALUE(TF_Library *, TF_LoadLibrary, (const char *a, TF_Status *b), (a, b)) \
  VOID(TF_DeleteLibraryHandle, (TF_Library *a), (a)) \
  VALUE(TF_SessionOptions *, TF_NewSessionOptions, (void), ()) \
  VOID(TF_DeleteSessionOptions, (TF_SessionOptions *a), (a)) \
  VOID(TF_SetTarget, (TF_SessionOptions *a, const char *b), (a, b)) \
  VOID(TF_SetConfig, (TF_SessionOptions *a, const void *b, size_t c, TF_Status *d), (a, b, c, d)) \
  VALUE(TF_Session *, TF_NewSession, (TF_Graph *a, const TF_SessionOptions *b, TF_Status *c), (a, b, c)) \
  VOID(TF_CloseSession, (TF_Session *a, TF_Status *b), (a, b)) \
  VOID(TF_DeleteSession, (TF_Session *a, TF_Status *b), (a, b)) \
  VOID(TF_SessionRun, (TF_Session *a, const TF_Buffer *b, const TF_Output *c, TF_Tensor *const *d, int e, const TF_Output *f, TF_Tensor **g, int h, const TF_Operation *const *i, int j, TF_Buffer *k, TF_Status *l), (a, b, c, d, e, f, g, h, i, j, k, l)) \
  VALUE(int, TF_DeviceListCount, (const TF_DeviceList *a), (a)) \
  VALUE(const char *, TF_DeviceListName, (const TF_DeviceList *a, int b, TF_Status *c), (a, b, c)) \
  VALUE(const char *, TF_DeviceListType, (const TF_DeviceList *a, int b, TF_Status *c), (a, b, c)) \
  VALUE(int64_t, TF_DeviceListMemoryBytes, (const TF_DeviceList *a, int b, TF_Status *c), (a, b, c)) \
  VOID(TF_DeleteDeviceList, (TF_DeviceList *a), (a)) \
  VALUE(TFE_ContextOptions *, TFE_NewContextOptions, (void), ()) \
  VOID(TFE_ContextOptionsSetConfig, (TFE_ContextOptions *a, const void *b, size_t c, TF_Status *d), (a, b, c, d)) \
  VOID(TFE_DeleteContextOptions, (TFE_ContextOptions *a), (a)) \
  VALUE(TFE_Context *, TFE_NewContext, (const TFE_ContextOptions *a, TF_Status *b), (a, b)) \
  VOID(TFE_DeleteContext, (TFE_Context *a), (a)) \
  VALUE(TF_DeviceList *, TFE_ContextListDevices, (TFE_Context *a, TF_Status *b), (a, b)) \
  VALUE(TFE_TensorHandle *, TFE_NewTensorHandle, (const TF_Tensor *a, TF_Status *b), (a, b)) \
  VALUE(TFE_TensorHandle *, TFE_TensorHandleCopyToDevice, (TFE_TensorHandle *a, TFE_Context *b, const char *c, TF_Status *d), (a, b, c, d)) \
  VALUE(const char *, TFE_TensorHandleBackingDeviceName, (TFE_TensorHandle *a, TF_Status *b), (a, b)) \
  VALUE(TF_Tensor *, TFE_TensorHandleResolve, (TFE_TensorHandle *a, TF_Status *b), (a, b)) \
  VOID(TFE_DeleteTensorHandle, (TFE_TensorHandle *a), (a))

#endif
