// Our own declarations of the cuDNN functions that planning calls.
// Enumerations are ints, and descriptors are opaque pointers.
#include <stddef.h>
#include <stdint.h>

typedef size_t (*cudnnGetVersion_fn)(void);
typedef size_t (*cudnnGetCudartVersion_fn)(void);
typedef const char *(*cudnnGetErrorString_fn)(int);
typedef int (*cudnnBackendCreateDescriptor_fn)(int, void **);
typedef int (*cudnnBackendDestroyDescriptor_fn)(void *);
typedef int (*cudnnBackendFinalize_fn)(void *);
typedef int (*cudnnBackendSetAttribute_fn)(void *, int, int, int64_t, const void *);
typedef int (*cudnnBackendGetAttribute_fn)(void *, int, int, int64_t, int64_t *, void *);
