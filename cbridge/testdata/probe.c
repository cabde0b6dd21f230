// Prints the layouts that cbridge relies on. With the real headers, it compiles
// only if each function has the type that api.h gives it.
#include <stdio.h>

#include "api.h"

#ifdef REAL_HEADERS
#include "tensorflow/c/c_api.h"
#include "tensorflow/c/c_api_experimental.h"
#include "tensorflow/c/eager/c_api.h"

#define VALUE(result, name, parameters, arguments) \
  _Static_assert(__builtin_types_compatible_p(__typeof__(&name), result(*) parameters), #name);
#define VOID(name, parameters, arguments) VALUE(void, name, parameters, arguments)
TB_API(VALUE, VOID)

_Static_assert(sizeof(TF_TString) == 24 && TF_TString_SmallCapacity == 22, "TF_TString");
_Static_assert(offsetof(TF_TString_Large, cap) == 8 && offsetof(TF_TString_Large, ptr) == 16, "large string");
_Static_assert(offsetof(TF_TString_View, ptr) == 8 && offsetof(TF_TString_Offset, offset) == 4, "view and offset");
_Static_assert(TF_TSTR_SMALL == 0 && TF_TSTR_LARGE == 1 && TF_TSTR_OFFSET == 2 && TF_TSTR_VIEW == 3, "string kinds");
_Static_assert(TF_OK == 0 && TF_FLOAT == 1 && TF_STRING == 7, "constants");
#else
#include "types.h"
#endif

#define SHOW(expression) printf(#expression " = %zu\n", (size_t)(expression))

int main(void) {
  SHOW(__builtin_types_compatible_p(TF_Code, unsigned));
  SHOW(__builtin_types_compatible_p(TF_DataType, unsigned));
  SHOW(sizeof(TF_Buffer));
  SHOW(offsetof(TF_Buffer, length));
  SHOW(offsetof(TF_Buffer, data_deallocator));
  SHOW(sizeof(TF_Output));
  SHOW(offsetof(TF_Output, index));
  return 0;
}
