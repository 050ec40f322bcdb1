// A fake for libcuda.so.1, for tests. It tracks allocations, checks the order of
// calls, and keeps a make-believe clock. It shares NVML's settings, where N is NVML's
// index; CUDA counts the same cards in reverse.
//
//   key            default  meaning
//   cuinit         0        cuInit's status
//   cuda           13010    the driver's version
//   gpus, name.N, total.N, used.N   as for NVML
//   capability.N   800
//   withheld       0        bytes that are reported free, and refused
//   no_wait        0        1 if the stream cannot wait on memory
//
// A kernel takes 1 ms longer unless the stream is held back, and half as long unless L2 was cleared.
#define _GNU_SOURCE
#include <cuda.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fake.h"

enum { L2 = 40 << 20, CONTEXT = 400 << 20, REAL = 16 << 20, MOST = 4096 };

// A block's first filled bytes repeat its pattern. That is known even of one that is too large to be real.
typedef struct { char *at, *pattern; size_t bytes, period, filled; void (*compute)(void *, size_t); } block;
static block blocks[MOST];
static int started, card = -1, sticky, pending, cold, count, stream_token;
static __thread int current;
static size_t held;
static double now;
static volatile cuuint32_t *gate, ticket;
long fake_descriptors;

#define STREAM ((CUstream)&stream_token)
#define STARTED if (!REQUIRE(started)) return CUDA_ERROR_NOT_INITIALIZED
#define CURRENT if (!REQUIRE(current)) return CUDA_ERROR_INVALID_CONTEXT; else if (sticky) return sticky
#define ON_STREAM CURRENT; else if (!REQUIRE(stream == STREAM)) return CUDA_ERROR_INVALID_HANDLE

const char *fake_setting(const char *key, long index, const char *usual) {
	static __thread char value[128];
	char wanted[64], line[128];
	int n = snprintf(wanted, sizeof wanted, index < 0 ? "%s " : "%s.%ld ", key, index);
	FILE *f = fopen(SETTINGS, "re");
	while (f && fgets(line, sizeof line, f))
		if (!strncmp(line, wanted, n)) usual = strcpy(value, strtok(line + n, "\n"));
	if (f) fclose(f);
	return usual;
}

double fake_number(const char *key, long index, double usual) {
	const char *text = fake_setting(key, index, NULL);
	return text ? strtod(text, NULL) : usual;
}

void fake_log(const char *format, ...) {
	FILE *f = fopen(LOG, "ae");
	if (!f) return;
	va_list arguments;
	va_start(arguments, format);
	vfprintf(f, format, arguments);
	va_end(arguments);
	fputc('\n', f);
	fclose(f);
}

// visible returns the card of an ordinal, or -1.
static int visible(int ordinal) {
	int all = fake_number("gpus", -1, 1), n = ordinal;
	char *list = getenv("CUDA_VISIBLE_DEVICES"), *end;
	for (int i = 0; list && i <= ordinal; i++, list = end + (*end == ',')) {
		n = strtol(list, &end, 10);
		if (end == list || n >= all) return -1;
	}
	return n >= 0 && n < all ? all - 1 - n : -1;
}

static size_t total_of(int d) { return fake_number("total", d, 85100068864); }
static size_t free_bytes(void) { return total_of(card) - fake_number("used", card, 0) - CONTEXT - held; }

unsigned long long fake_used_bytes(const char *uuid) {
	return card >= 0 && strtol(uuid + 4, NULL, 16) == 0xa0 + card ? CONTEXT + held : 0;
}

static block *block_of(const void *address, size_t bytes, const char *what) {
	static block none = {.bytes = SIZE_MAX};
	const char *at = address;
	for (block *b = blocks; b < blocks + count; b++)
		if (at >= b->at && at + bytes <= b->at + b->bytes) return b;
	if (bytes) fake_log("violation: %zu bytes of %s lie in no allocation", bytes, what);
	return &none;
}

void *fake_memory(const void *address, size_t bytes, const char *what) {
	return block_of(address, bytes, what)->bytes <= REAL ? (void *)address : NULL;
}

const void *fake_pattern(const void *address, size_t bytes, size_t *period) {
	block *b = block_of(address, bytes, "an operand");
	if (!REQUIRE(address == b->at && b->filled >= bytes)) abort();
	return *period = b->period, b->pattern;
}

void fake_promise(const void *address, void (*compute)(void *, size_t)) { block_of(address, 1, "a result")->compute = compute; }

int fake_device(void) { return current ? card : -1; }
void fake_break(void) { sticky = CUDA_ERROR_ILLEGAL_ADDRESS; }
static int shut(void) { return gate && (int)(*gate - ticket) < 0; }

void fake_wait(void) {
	while (shut()) usleep(1000), now += 1;
	pending = 0;
}

int fake_launch(void *stream, double ms) {
	ON_STREAM;
	now += (cold ? ms : ms / 2) + !shut();
	pending = 1;
	return 0;
}

CUresult cuInit(unsigned flags) {
	int status = fake_number("cuinit", -1, visible(0) < 0 ? CUDA_ERROR_NO_DEVICE : 0);
	started = !status && REQUIRE(flags == 0);
	return status;
}

CUresult cuDriverGetVersion(int *version) { *version = fake_number("cuda", -1, 13010); return 0; }

CUresult cuGetErrorName(CUresult status, const char **name) {
	*name = status == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS" : status == CUDA_ERROR_UNKNOWN ? "CUDA_ERROR_UNKNOWN" : NULL;
	return *name ? 0 : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int *n) { STARTED; for (*n = 0; visible(*n) >= 0;) ++*n; return 0; }
CUresult cuDeviceGet(CUdevice *d, int ordinal) { STARTED; return (*d = visible(ordinal)) < 0 ? CUDA_ERROR_INVALID_DEVICE : 0; }
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice d) { STARTED; *bytes = total_of(d); return 0; }
CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice d) { STARTED; *uuid = (CUuuid){{[3] = 0xa0 + d}}; return 0; }

CUresult cuDeviceGetName(char *name, int size, CUdevice d) {
	STARTED;
	snprintf(name, size, "%s", fake_setting("name", d, "NVIDIA Fake"));
	return 0;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice d) {
	STARTED;
	int capability = fake_number("capability", d, 800);
#define IS(name, n) case CU_DEVICE_ATTRIBUTE_##name: *value = n; return 0;
	switch (attribute) {
	IS(COMPUTE_CAPABILITY_MAJOR, capability / 100) IS(COMPUTE_CAPABILITY_MINOR, capability % 100 / 10)
	IS(MULTIPROCESSOR_COUNT, 108) IS(L2_CACHE_SIZE, L2) IS(CLOCK_RATE, 1410000) IS(MEMORY_CLOCK_RATE, 1593000)
	IS(MAX_THREADS_PER_BLOCK, 1024) IS(MAX_THREADS_PER_MULTIPROCESSOR, 2048) IS(MAX_BLOCKS_PER_MULTIPROCESSOR, 32)
	IS(MAX_SHARED_MEMORY_PER_BLOCK, 49152) IS(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 166912) IS(RESERVED_SHARED_MEMORY_PER_BLOCK, 1024)
	IS(MAX_REGISTERS_PER_BLOCK, 65536) IS(MAX_REGISTERS_PER_MULTIPROCESSOR, 65536) IS(COOPERATIVE_LAUNCH, 1)
	default: return CUDA_ERROR_INVALID_VALUE;
	}
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice d) {
	STARTED;
	if (!REQUIRE(card < 0)) return CUDA_ERROR_INVALID_DEVICE;
	card = d, *context = (CUcontext)&card;
	fake_log("context %d %d", card, getpid());
	return 0;
}

CUresult cuCtxSetCurrent(CUcontext context) { STARTED; current = REQUIRE(context == (CUcontext)&card); return 0; }

CUresult cuMemGetInfo(size_t *available, size_t *total) {
	CURRENT;
	*available = free_bytes(), *total = total_of(card);
	fake_log("live %d allocations, %zu bytes, %ld descriptors", count, held, fake_descriptors);
	return 0;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
	CURRENT;
	if (!REQUIRE(bytes > 0 && !shut() && count < MOST) || bytes >> 48) return CUDA_ERROR_INVALID_VALUE;
	if (bytes + fake_number("withheld", -1, 0) > free_bytes()) return fake_log("refused %zu", bytes), CUDA_ERROR_OUT_OF_MEMORY;
	char *at = mmap(NULL, bytes, bytes <= REAL ? PROT_READ | PROT_WRITE : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (!REQUIRE(at != MAP_FAILED)) return CUDA_ERROR_UNKNOWN;
	blocks[count++] = (block){at, .bytes = bytes}, held += bytes, *address = (CUdeviceptr)at;
	return 0;
}

CUresult cuMemFree(CUdeviceptr address) {
	CURRENT;
	int i = 0;
	while (i < count && blocks[i].at != (char *)address) i++;
	if (!REQUIRE(i < count && !pending)) return CUDA_ERROR_INVALID_VALUE;
	munmap(blocks[i].at, blocks[i].bytes);
	free(blocks[i].pattern);
	held -= blocks[i].bytes, blocks[i] = blocks[--count];
	return 0;
}

CUresult cuMemHostAlloc(void **host, size_t bytes, unsigned flags) {
	CURRENT;
	*host = memset(malloc(bytes), 0x99, bytes);
	return REQUIRE(flags & CU_MEMHOSTALLOC_DEVICEMAP) ? 0 : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *host, unsigned flags) { CURRENT; *address = ~(CUdeviceptr)host; return 0; }

static CUresult copy(void *to, const void *from, size_t bytes, CUstream stream) {
	ON_STREAM;
	if (to && from && REQUIRE((char *)to >= (char *)from + bytes || (char *)from >= (char *)to + bytes)) memcpy(to, from, bytes);
	cold = 0, pending = 1;
	return 0;
}

#define DEVICE(address) fake_memory((void *)(address), bytes, __func__)
#define BLOCK(address) block_of((void *)(address), bytes, __func__)

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream s) {
	block *b = BLOCK(to);
	b->pattern = memcpy(realloc(b->pattern, bytes), from, bytes), b->period = b->filled = bytes, b->compute = NULL;
	return copy(DEVICE(to), from, bytes, s);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream s) {
	block *b = BLOCK(to);
	if ((char *)from == b->at && (char *)to == b->at + b->filled && bytes <= b->filled && b->filled % b->period == 0) b->filled += bytes;
	return copy(DEVICE(to), DEVICE(from), bytes, s);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream s) {
	block *b = BLOCK(from);
	if (b->compute) b->compute(to, (char *)from - b->at);
	return copy(to, b->compute ? NULL : DEVICE(from), bytes, s);
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t bytes, CUstream stream) {
	ON_STREAM;
	void *real = DEVICE(address);
	if (real) memset(real, value, bytes);
	BLOCK(address)->filled = 0, BLOCK(address)->compute = NULL;
	cold = bytes >= L2, pending = 1, now += 7;
	return 0;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) { CURRENT; *stream = STREAM; return 0; }

CUresult cuStreamSynchronize(CUstream stream) {
	ON_STREAM;
	if (REQUIRE(!shut())) fake_wait();
	return 0;
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags) {
	ON_STREAM;
	if (fake_number("no_wait", -1, 0) || !REQUIRE(flags == CU_STREAM_WAIT_VALUE_GEQ)) return CUDA_ERROR_NOT_SUPPORTED;
	gate = (cuuint32_t *)~address, ticket = value;
	return 0;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
	CURRENT;
	*event = calloc(1, sizeof now);
	return REQUIRE(!(flags & CU_EVENT_DISABLE_TIMING)) ? 0 : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuEventRecord(CUevent event, CUstream stream) { ON_STREAM; *(double *)event = now, pending = 1; return 0; }

CUresult cuEventElapsedTime(float *ms, CUevent start, CUevent end) {
	CURRENT;
	*ms = *(double *)end - *(double *)start, cold = 0;
	return REQUIRE(!pending) ? 0 : CUDA_ERROR_NOT_READY;
}
