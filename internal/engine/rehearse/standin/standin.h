// The stand-in lets a CUDA build of PyTorch run with no GPU. It is preloaded, and answers the public calls of
// the CUDA runtime, the driver, NVML and cuBLAS. Kernels do nothing. cuDNN is the real one, and is given the
// card's description wherever PyTorch passes a handle. This header has what the stand-in's files share.
#ifndef CONVCLIFF_STANDIN_H
#define CONVCLIFF_STANDIN_H

#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "declarations.h"

#define PRIVATE __attribute__((visibility("hidden")))

// FAILS and SUCCEEDS define a function that reads none of its arguments, and so needs no prototype.
#define DEFINE(function, symbol, status) \
	int function(void) __asm__(symbol); \
	int function(void) { return status; }
#define FAILS(name, status) DEFINE(our_##name, #name, status)
#define SUCCEEDS(name) DEFINE(our_##name, #name, 0)

// CUDNN(name) is the real cuDNN's function.
#define CUDNN(name) ({ \
	static __typeof__(&name) function; \
	function ? function : (function = real_cudnn_function(#name)); })
PRIVATE void *real_cudnn_function(const char *name);

// The card, from the environment that rehearse.go sets.
struct card {
	char *description; // cuDNN's JSON
	char *name;
	size_t total_bytes;
	size_t usable_bytes; // the total less the CUDA context
	int cuda;            // the version that PyTorch was built for: 12080 for 12.8
};
PRIVATE extern struct card card;

// attribute returns a figure of the card, by the number that the runtime and the driver both have for it.
PRIVATE int attribute(int which);

// tell passes a JSON object to the listener, if there is one. common/standin.py lists them.
PRIVATE void tell(const char *message);
#define TELL_UNKNOWN(what) tell("{\"type\":\"unknown\",\"name\":\"" what "\"}")

// failed notes a failure for cudaGetLastError, and returns it.
PRIVATE cudaError_t failed(cudaError_t error);

// new_handle returns an address that is unlike any other handle's. Nothing is behind it.
PRIVATE void *new_handle(void);

// cublaslt_handles counts what the stub of cuBLASLt has made.
PRIVATE long cublaslt_handles(void);

#endif
