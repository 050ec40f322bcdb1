// The stub of cuBLASLt, for PyTorch and for cuDNN.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

#define CUBLASLT_MAJOR 0 // It is set as the library loads.
#include "cublaslt.h"

__attribute__((constructor)) static void choose_version(void) {
	const char *cuda = getenv("CONVCLIFF_CARD_CUDA");
	lt_major = cuda ? atoi(cuda) / 1000 : 0;
}

__attribute__((visibility("hidden"))) long cublaslt_handles(void) { return lt_made; }

// cuDNN opens cuBLASLt by name and would get the real one, which PyTorch has loaded. It gets the stand-in.
//
// The loader searches the run path of whoever called it. So the last line must be compiled to a jump,
// as it is with -O2, or no library would find its neighbours.
void *dlopen(const char *name, int flags) {
	static void *(*real_dlopen)(const char *, int);
	if (!real_dlopen) real_dlopen = dlsym(RTLD_NEXT, "dlopen");
	int is_cublaslt = name && strncmp(name, "libcublasLt.so", strlen("libcublasLt.so")) == 0;
	return real_dlopen(is_cublaslt ? "libcuda.so.1" : name, flags);
}
