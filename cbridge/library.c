#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>

#include "shim.h"

#define VALUE(result, name, parameters, arguments) \
  static result(*p_##name) parameters;             \
  result tb_##name parameters { return p_##name arguments; }
#define VOID(name, parameters, arguments) \
  static void(*p_##name) parameters;      \
  void tb_##name parameters { p_##name arguments; }
TB_API(VALUE, VOID)
#undef VALUE
#undef VOID

void (*tb_set_parallelism)(int);

const char *tb_bind(void *library) {
#define VOID(name, parameters, arguments) \
  if (!(p_##name = dlsym(library, #name))) return #name;
#define VALUE(result, name, parameters, arguments) VOID(name, parameters, arguments)
  TB_API(VALUE, VOID)
  tb_set_parallelism = dlsym(library, "_ZN10tensorflow26SetPerThreadMaxParallelismEi");
  return NULL;
}

void *tb_open(const char *path, int flags, char **error) {
  void *library = dlopen(path, flags);
  if (!library) {
    const char *text = dlerror();
    *error = strdup(text ? text : "not loaded");
  }
  return library;
}

const char *tb_file_of(void *library, const char *symbol) {
  Dl_info info;
  void *address = dlsym(library, symbol);
  return address && dladdr(address, &info) ? info.dli_fname : NULL;
}

const char *tb_version(void *library) {
  const char *(*version)(void) = dlsym(library, "TF_Version");
  return version ? version() : NULL;
}

int tb_ask(void *library, const char *symbol) {
  _Bool (*ask)(void) = dlsym(library, symbol);
  return ask ? ask() : -1;
}
