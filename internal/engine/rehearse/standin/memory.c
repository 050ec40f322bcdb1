// Device memory is address space that is never touched, but by small copies. So a value that the host
// put there can be read back, and all else reads as zero.
#include "standin.h"

#include <sys/mman.h>
#include <unistd.h>

enum { LARGEST_REAL_COPY = 64 << 10, GRANULARITY = 2 << 20 };

// Regions are asked for from here upwards, since PyTorch's allocator prefers the lower of two equal blocks.
#define FIRST_ADDRESS ((char *)(1ll << 44))

struct region {
	char *start;
	size_t size;
	size_t charged; // to the card
	bool on_host;
	struct region *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct region *regions;
static size_t used_bytes;

static bool charge(size_t bytes) {
	pthread_mutex_lock(&lock);
	bool fits = bytes <= card.usable_bytes && used_bytes <= card.usable_bytes - bytes;
	if (fits) used_bytes += bytes;
	pthread_mutex_unlock(&lock);
	return fits;
}

static void refund(size_t bytes) {
	pthread_mutex_lock(&lock);
	used_bytes -= bytes;
	pthread_mutex_unlock(&lock);
}

static char *above_all_regions(void) {
	char *top = FIRST_ADDRESS;
	for (struct region *r = regions; r; r = r->next)
		if (!r->on_host && r->start + r->size > top) top = r->start + r->size;
	return top + (-(uintptr_t)top & (GRANULARITY - 1));
}

static void *add_region(size_t size, size_t charged, bool on_host) {
	pthread_mutex_lock(&lock);
	char *start = mmap(on_host ? NULL : above_all_regions(), size, PROT_READ | PROT_WRITE,
		MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (start == MAP_FAILED) {
		// To report this as the card's lack of memory would be a wrong answer.
		fprintf(stderr, "a rehearsal needs %zu bytes of untouched address space, which the system refused; "
			"see `ulimit -v` and vm.overcommit_memory\n", size);
		_exit(1);
	}
	madvise(start, size, MADV_DONTDUMP);
	madvise(start, size, MADV_NOHUGEPAGE);
	struct region *added = malloc(sizeof *added);
	*added = (struct region){start, size, charged, on_host, regions};
	regions = added;
	pthread_mutex_unlock(&lock);
	return start;
}

static void remove_region(void *start) {
	pthread_mutex_lock(&lock);
	struct region **link = &regions;
	while (*link && (*link)->start != start) link = &(*link)->next;
	struct region *found = *link;
	if (found) {
		*link = found->next;
		used_bytes -= found->charged;
		munmap(found->start, found->size);
		free(found);
	}
	pthread_mutex_unlock(&lock);
}

static int memory_type(const void *address) {
	int type = cudaMemoryTypeUnregistered;
	pthread_mutex_lock(&lock);
	for (struct region *r = regions; r; r = r->next)
		if (r->start <= (char *)address && (char *)address < r->start + r->size)
			type = r->on_host ? cudaMemoryTypeHost : cudaMemoryTypeDevice;
	pthread_mutex_unlock(&lock);
	return type;
}

cudaError_t cudaMalloc(void **address, size_t size) {
	if (!charge(size)) return failed(cudaErrorMemoryAllocation);
	*address = size ? add_region(size, size, false) : NULL;
	return cudaSuccess;
}

cudaError_t cudaHostAlloc(void **address, size_t size, unsigned flags) {
	*address = size ? add_region(size, 0, true) : NULL;
	return cudaSuccess;
}

cudaError_t cudaMallocHost(void **address, size_t size) { return cudaHostAlloc(address, size, 0); }
cudaError_t cudaFree(void *address) { remove_region(address); return cudaSuccess; }
cudaError_t cudaFreeHost(void *address) { remove_region(address); return cudaSuccess; }
SUCCEEDS(cudaHostRegister) SUCCEEDS(cudaHostUnregister)

// The driver's own pools decide how much these reserve, and that is not public.
FAILS(cudaMallocAsync, failed(cudaErrorNotSupported)) FAILS(cudaMallocManaged, failed(cudaErrorNotSupported))
FAILS(cudaDeviceGetDefaultMemPool, failed(cudaErrorNotSupported))

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
	*free_bytes = card.usable_bytes - used_bytes;
	*total_bytes = card.total_bytes;
	return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *address) {
	int type = memory_type(address);
	*(our_cudaPointerAttributes *)attributes = (our_cudaPointerAttributes){
		.type = type,
		.devicePointer = type == cudaMemoryTypeUnregistered ? NULL : (void *)address,
		.hostPointer = type == cudaMemoryTypeDevice ? NULL : (void *)address,
	};
	return cudaSuccess;
}

// What expandable_segments asks of the driver. A handle of physical memory is its own size.
SUCCEEDS(cuMemMap) SUCCEEDS(cuMemUnmap) SUCCEEDS(cuMemSetAccess)

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr wish,
		unsigned long long flags) {
	*address = (CUdeviceptr)add_region(size, 0, false);
	return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size) { remove_region((void *)address); return CUDA_SUCCESS; }
CUresult cuMemRelease(CUmemGenericAllocationHandle handle) { refund(handle); return CUDA_SUCCESS; }

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *properties,
		unsigned long long flags) {
	if (!charge(size)) return CUDA_ERROR_OUT_OF_MEMORY;
	*handle = size;
	return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *properties,
		CUmemAllocationGranularity_flags which) {
	*granularity = GRANULARITY;
	return CUDA_SUCCESS;
}

// Writing only what differs keeps untouched pages untouched.
static void clear_bytes(char *from, char *to) {
	for (; from < to; from++)
		if (*from) *from = 0;
}

// clear makes device memory read as zeros again.
static void clear(char *start, size_t size) {
	uintptr_t page = sysconf(_SC_PAGESIZE);
	char *end = start + size;
	char *first_page = start + (-(uintptr_t)start & (page - 1));
	char *last_page = end - ((uintptr_t)end & (page - 1));
	if (first_page >= last_page) {
		clear_bytes(start, end);
		return;
	}
	clear_bytes(start, first_page);
	madvise(first_page, last_page - first_page, MADV_DONTNEED);
	clear_bytes(last_page, end);
}

// PyTorch's allocators call c10::reportMemoryUsageToProfiler with each block, and a negative size as they free it.
// A freed block is cleared. Else a count that a kernel should have written there would read as an old copy.
#define REPORT_MEMORY "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
struct torch_device { int8_t type, index; };
enum { TORCH_CUDA = 1 };

void report_memory(void *, int64_t, size_t, size_t, struct torch_device) __asm__(REPORT_MEMORY);
void report_memory(void *block, int64_t size, size_t allocated, size_t reserved, struct torch_device device) {
	static __typeof__(&report_memory) real;
	if (!real) real = dlsym(dlopen("libc10.so", RTLD_NOW | RTLD_NOLOAD), REPORT_MEMORY);
	if (size < 0 && device.type == TORCH_CUDA && memory_type(block) == cudaMemoryTypeDevice) clear(block, -size);
	if (real != report_memory) real(block, size, allocated, reserved, device);
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind) {
	bool is_read = (int)kind == cudaMemcpyDeviceToHost ||
		((int)kind == cudaMemcpyDefault && memory_type(to) != cudaMemoryTypeDevice);
	if (is_read) tell("{\"type\":\"read\"}");
	if (is_read || size <= LARGEST_REAL_COPY) memmove(to, from, size);
	return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind, cudaStream_t stream) {
	return cudaMemcpy(to, from, size, kind);
}

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
		size_t height, enum cudaMemcpyKind kind, cudaStream_t stream) {
	if ((int)kind != cudaMemcpyDeviceToHost && width * height > LARGEST_REAL_COPY) return cudaSuccess;
	for (size_t row = 0; row < height; row++)
		cudaMemcpy((char *)to + row * to_pitch, (char *)from + row * from_pitch, width, kind);
	return cudaSuccess;
}

// What is set is for a kernel to overwrite, so only zeros can stand for it.
cudaError_t cudaMemset(void *start, int value, size_t size) {
	if (memory_type(start) == cudaMemoryTypeDevice) clear(start, size);
	return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void *start, int value, size_t size, cudaStream_t stream) {
	return cudaMemset(start, value, size);
}

SUCCEEDS(cudaMemcpyToSymbol) SUCCEEDS(cudaMemcpyToSymbolAsync) SUCCEEDS(cuMemcpyDtoH_v2) SUCCEEDS(cuMemsetD32Async)
cudaError_t cudaGetSymbolAddress(void **address, const void *symbol) { *address = (void *)symbol; return cudaSuccess; }
