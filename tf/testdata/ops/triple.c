// A custom op that multiplies a float scalar by three, on TensorFlow's C API for
// kernels. It declares what it uses, because not every build ships kernels.h.
#include <stddef.h>
#include <stdint.h>

enum { TF_FLOAT = 1 };

void *TF_NewStatus(void);
void TF_DeleteStatus(void *status);
void *TF_TensorData(const void *tensor);
void TF_DeleteTensor(void *tensor);
void TF_GetInput(void *context, int i, void **tensor, void *status);
void *TF_AllocateOutput(void *context, int i, int dtype, const int64_t *dims, int rank, size_t size, void *status);
void *TF_NewOpDefinitionBuilder(const char *name);
void TF_OpDefinitionBuilderAddAttr(void *op, const char *spec);
void TF_OpDefinitionBuilderAddInput(void *op, const char *spec);
void TF_OpDefinitionBuilderAddOutput(void *op, const char *spec);
void TF_ShapeInferenceContextSetUnknownShape(void *context, void *status);
void TF_OpDefinitionBuilderSetShapeInferenceFunction(void *op, void (*infer)(void *context, void *status));
void TF_RegisterOpDefinition(void *op, void *status);
void *TF_NewKernelBuilder(const char *op, const char *device, void *(*create)(void *),
                          void (*compute)(void *kernel, void *context), void (*destroy)(void *));
void TF_RegisterKernelBuilder(const char *name, void *kernel, void *status);

static void triple(void *kernel, void *context) {
  (void)kernel;
  void *status = TF_NewStatus(), *x;
  TF_GetInput(context, 0, &x, status);
  void *y = TF_AllocateOutput(context, 0, TF_FLOAT, NULL, 0, sizeof(float), status);
  *(float *)TF_TensorData(y) = 3 * *(float *)TF_TensorData(x);
  TF_DeleteTensor(x);
  TF_DeleteTensor(y);
  TF_DeleteStatus(status);
}

__attribute__((constructor)) static void register_triple(void) {
  void *status = TF_NewStatus(), *op = TF_NewOpDefinitionBuilder("Triple");
  TF_OpDefinitionBuilderAddAttr(op, "T: {float}");
  TF_OpDefinitionBuilderAddInput(op, "x: T");
  TF_OpDefinitionBuilderAddOutput(op, "y: T");
  TF_OpDefinitionBuilderSetShapeInferenceFunction(op, TF_ShapeInferenceContextSetUnknownShape);
  TF_RegisterOpDefinition(op, status);
  TF_RegisterKernelBuilder("Triple", TF_NewKernelBuilder("Triple", "CPU", NULL, triple, NULL), status);
  TF_DeleteStatus(status);
}
