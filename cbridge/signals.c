#include <pthread.h>
#include <signal.h>

#include "shim.h"

// TensorFlow starts its pools with a session or a context, and a new thread inherits
// the mask. Those threads have no stack for signals, and oneDNN's matrix product points
// the stack pointer into a block of the heap. So a handler there, such as that of Go's
// CPU profiler, overwrites the block before it.
static sigset_t block_signals(void) {
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGSYS};
  sigset_t blocked, before;
  sigfillset(&blocked);
  for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&blocked, faults[i]);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  return before;
}

TF_Session *tb_new_session(TF_Graph *graph, const TF_SessionOptions *options, TF_Status *status) {
  sigset_t before = block_signals();
  TF_Session *session = tb_TF_NewSession(graph, options, status);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return session;
}

TFE_Context *tb_new_context(const TFE_ContextOptions *options, TF_Status *status) {
  sigset_t before = block_signals();
  TFE_Context *context = tb_TFE_NewContext(options, status);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return context;
}
