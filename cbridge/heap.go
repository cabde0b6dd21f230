package cbridge

/*
#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>
static void trim_heap(void) { malloc_trim(0); }
#else
static void trim_heap(void) {}
#endif
*/
import "C"

// TrimHeap returns malloc's free pages to the system. glibc otherwise keeps
// them, in a separate arena for nearly every thread that ever allocated.
func TrimHeap() { C.trim_heap() }
