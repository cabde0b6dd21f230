// Preloaded into a test's process, this holds one of TensorFlow's threads in the
// middle of an enqueue. The thread has put its request in the queue and unlocked
// it, and is about to lock it again to serve the requests, in FlushUnlocked.
// Any other thread that serves them meanwhile finishes the enqueue for it.
//
// An enqueue is held if it can connect to the abstract socket hold-enqueue-PID,
// and until the test closes that connection. Meanwhile it sends a byte for each event.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define TRY_ENQUEUE \
  "_ZN10tensorflow9FIFOQueue10TryEnqueueERKSt6vectorINS_6TensorESaIS2_EEPNS_15OpKernelContextESt8functionIFvvEE"
#define FLUSH_UNLOCKED "_ZN10tensorflow9QueueBase13FlushUnlockedEv"
#define DESTROY_QUEUE "_ZN10tensorflow9QueueBaseD2Ev"

void try_enqueue(void *queue, void *tuple, void *context, void *done) __asm__(TRY_ENQUEUE);
void flush_unlocked(void *queue) __asm__(FLUSH_UNLOCKED);
void destroy_queue(void *queue) __asm__(DESTROY_QUEUE);

static _Thread_local bool enqueuing;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;  // guards the next two
static void *held_queue;
static int connection;

// RTLD_NEXT would not find TensorFlow, which is opened with RTLD_LOCAL.
static void *original(const char *name) {
  return dlsym(dlopen(getenv("HOLD_ENQUEUE_IN"), RTLD_LAZY | RTLD_NOLOAD), name);
}

static void set_held(void *queue, int fd) {
  pthread_mutex_lock(&lock);
  held_queue = queue;
  connection = fd;
  if (queue) send(connection, "h", 1, MSG_NOSIGNAL);
  pthread_mutex_unlock(&lock);
}

// report sends an event if a thread is held in queue.
static void report(const char *event, void *queue) {
  pthread_mutex_lock(&lock);
  if (queue == held_queue) send(connection, event, 1, MSG_NOSIGNAL);
  pthread_mutex_unlock(&lock);
}

static void hold_if_asked(void *queue) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "hold-enqueue-%d", getpid());
  int fd = socket(AF_UNIX, SOCK_STREAM, 0);
  if (connect(fd, (struct sockaddr *)&address, offsetof(struct sockaddr_un, sun_path) + 1 + length) == 0) {
    set_held(queue, fd);
    char unused;
    while (read(fd, &unused, 1) < 0 && errno == EINTR) continue;
    set_held(NULL, -1);
  }
  close(fd);
}

void try_enqueue(void *queue, void *tuple, void *context, void *done) {
  void (*next)(void *, void *, void *, void *) = original(TRY_ENQUEUE);
  enqueuing = true;
  next(queue, tuple, context, done);
  enqueuing = false;
}

void flush_unlocked(void *queue) {
  void (*next)(void *) = original(FLUSH_UNLOCKED);
  if (enqueuing) hold_if_asked(queue);
  next(queue);
}

void destroy_queue(void *queue) {
  void (*next)(void *) = original(DESTROY_QUEUE);
  report("f", queue);
  next(queue);
}
