// Two devices of type GPU, as a TensorFlow plugin that registers itself when it is preloaded.
//
// As with CUDA, the host cannot read a device's memory: its addresses are mapped
// PROT_NONE, and the bytes lie SPAN further on. All work is done at once, so
// streams, events and timers have nothing to do.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "tensorflow/c/experimental/stream_executor/stream_executor.h"

#define DEVICES 2
#define DEVICE_MEMORY (2LL << 30)
#define SPAN (8ULL << 30)
#define ALIGNMENT 256ULL

static char *addresses;
static uint64_t used;

static void fail(const char *reason) {
  fprintf(stderr, "stand-in GPU: %s\n", reason);
  abort();
}

// nothing fills every callback that has no work and no result, whatever its parameters.
static void nothing(void) {}

static void fill_with_nothing(void *first, void *last) {
  for (void (**callback)(void) = first; (void *)callback <= last; callback++) *callback = nothing;
}

// Memory.

static uint64_t aligned(uint64_t size) { return (size + ALIGNMENT - 1) & ~(ALIGNMENT - 1); }

static char *bytes_of(const SP_DeviceMemoryBase *memory) { return (char *)memory->opaque + SPAN; }

// TensorFlow's allocator takes large regions and keeps them, so none is reused here.
static void allocate(const SP_Device *device, uint64_t size, int64_t space, SP_DeviceMemoryBase *memory) {
  uint64_t offset = __atomic_fetch_add(&used, aligned(size), __ATOMIC_RELAXED);
  memory->struct_size = SP_DEVICE_MEMORY_BASE_STRUCT_SIZE;
  memory->opaque = offset + size <= SPAN ? addresses + offset : NULL;
  memory->size = size;
}

static void *allocate_on_host(const SP_Device *device, uint64_t size) { return aligned_alloc(ALIGNMENT, aligned(size)); }

static void free_on_host(const SP_Device *device, void *memory) { free(memory); }

static TF_Bool no_stats(const SP_Device *device, SP_AllocatorStats *stats) { return 0; }

static TF_Bool memory_usage(const SP_Device *device, int64_t *available, int64_t *total) {
  *available = *total = DEVICE_MEMORY;
  return 1;
}

// Copies.

static void to_host(const SP_Device *device, void *to, const SP_DeviceMemoryBase *from, uint64_t size, TF_Status *status) {
  memcpy(to, bytes_of(from), size);
}

static void to_device(const SP_Device *device, SP_DeviceMemoryBase *to, const void *from, uint64_t size, TF_Status *status) {
  memcpy(bytes_of(to), from, size);
}

static void across(const SP_Device *device, SP_DeviceMemoryBase *to, const SP_DeviceMemoryBase *from, uint64_t size,
                   TF_Status *status) {
  memcpy(bytes_of(to), bytes_of(from), size);
}

static void stream_to_host(const SP_Device *device, SP_Stream stream, void *to, const SP_DeviceMemoryBase *from,
                           uint64_t size, TF_Status *status) {
  to_host(device, to, from, size, status);
}

static void stream_to_device(const SP_Device *device, SP_Stream stream, SP_DeviceMemoryBase *to, const void *from,
                             uint64_t size, TF_Status *status) {
  to_device(device, to, from, size, status);
}

static void stream_across(const SP_Device *device, SP_Stream stream, SP_DeviceMemoryBase *to,
                          const SP_DeviceMemoryBase *from, uint64_t size, TF_Status *status) {
  across(device, to, from, size, status);
}

// Streams and events. A handle only has to differ from NULL.

static void create_stream(const SP_Device *device, SP_Stream *stream, TF_Status *status) { *stream = (SP_Stream)&used; }

static void create_event(const SP_Device *device, SP_Event *event, TF_Status *status) { *event = (SP_Event)&used; }

static SE_EventStatus event_status(const SP_Device *device, SP_Event event) { return SE_EVENT_COMPLETE; }

static uint64_t no_time(SP_Timer timer) { return 0; }

static TF_Bool call_back(const SP_Device *device, SP_Stream stream, SE_StatusCallbackFn callback, void *argument) {
  TF_Status *status = TF_NewStatus();
  callback(argument, status);
  TF_DeleteStatus(status);
  return 1;
}

// The platform.

static void count_devices(const SP_Platform *platform, int *count, TF_Status *status) { *count = DEVICES; }

static void create_device(const SP_Platform *platform, SE_CreateDeviceParams *params, TF_Status *status) {
  *params->device = (SP_Device){.struct_size = SP_DEVICE_STRUCT_SIZE,
                                .ordinal = params->ordinal,
                                .hardware_name = "stand-in",
                                .device_vendor = "stand-in",
                                .pci_bus_id = "0"};
}

static void create_device_fns(const SP_Platform *platform, SE_CreateDeviceFnsParams *params, TF_Status *status) {
  params->device_fns->struct_size = SP_DEVICE_FNS_STRUCT_SIZE;
}

static void create_timer_fns(const SP_Platform *platform, SP_TimerFns *timers, TF_Status *status) {
  *timers = (SP_TimerFns){.struct_size = SP_TIMER_FNS_STRUCT_SIZE, .nanoseconds = no_time};
}

static void create_executor(const SP_Platform *platform, SE_CreateStreamExecutorParams *params, TF_Status *status) {
  SP_StreamExecutor *executor = params->stream_executor;
  executor->struct_size = SP_STREAMEXECUTOR_STRUCT_SIZE;
  fill_with_nothing(&executor->allocate, &executor->host_callback);
  executor->allocate = allocate;
  executor->host_memory_allocate = allocate_on_host;
  executor->host_memory_deallocate = free_on_host;
  executor->get_allocator_stats = no_stats;
  executor->device_memory_usage = memory_usage;
  executor->create_stream = create_stream;
  executor->create_event = create_event;
  executor->get_event_status = event_status;
  executor->memcpy_dtoh = stream_to_host;
  executor->memcpy_htod = stream_to_device;
  executor->memcpy_dtod = stream_across;
  executor->sync_memcpy_dtoh = to_host;
  executor->sync_memcpy_htod = to_device;
  executor->sync_memcpy_dtod = across;
  executor->host_callback = call_back;
}

void SE_InitPlugin(SE_PlatformRegistrationParams *params, TF_Status *status) {
  addresses = mmap(NULL, 2 * SPAN, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (addresses == MAP_FAILED || mprotect(addresses + SPAN, SPAN, PROT_READ | PROT_WRITE)) fail("cannot map its memory");
  *params->platform = (SP_Platform){.struct_size = SP_PLATFORM_STRUCT_SIZE, .name = "STANDIN", .type = "GPU", .use_bfc_allocator = 1};
  SP_PlatformFns *platform = params->platform_fns;
  platform->struct_size = SP_PLATFORM_FNS_STRUCT_SIZE;
  fill_with_nothing(&platform->get_device_count, &platform->destroy_timer_fns);
  platform->get_device_count = count_devices;
  platform->create_device = create_device;
  platform->create_device_fns = create_device_fns;
  platform->create_stream_executor = create_executor;
  platform->create_timer_fns = create_timer_fns;
  fill_with_nothing(&params->destroy_platform, &params->destroy_platform_fns);
}

void *TF_LoadPluggableDeviceLibrary(const char *path, TF_Status *status);

__attribute__((constructor)) static void register_with_tensorflow(void) {
  if (!dlopen(TENSORFLOW, RTLD_NOW | RTLD_GLOBAL)) fail(dlerror());
  Dl_info self;
  if (!dladdr(&used, &self)) fail("cannot find its own file");
  TF_Status *status = TF_NewStatus();
  if (!TF_LoadPluggableDeviceLibrary(self.dli_fname, status)) fail(TF_Message(status));
  TF_DeleteStatus(status);
}
