// A fake for libnvidia-ml.so.1, for tests. Each call reads the file SETTINGS. N is a GPU's index.
//
//   key          default           meaning
//   init         0                 nvmlInit's status
//   gpus         1
//   open.N       0                 the status of asking for its handle
//   name.N       NVIDIA Fake
//   uuid.N       GPU-000000aN-0...
//   mig.N                          the UUID of a slice of it, which has half its memory
//   total.N      80 GiB            bytes, besides the driver's 512 MiB
//   used.N       0                 bytes
//   memory.N     0                 the status of reading its memory
//   clock.N      1410              the SM clock, in MHz
//   reasons.N    0                 the bits of the throttle reasons
//   processes.N  1                 how many have a context; the caller is first unless "container" is 1
//
// If the process has loaded a libcuda.so.1 that exports
//   unsigned long long fake_used_bytes(const char *uuid)
// its answer is added to used.N, so that a fake driver's allocations show.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef unsigned long long u64;
typedef uintptr_t device; // The index plus 1, and SLICE for a slice.
enum { SLICE = 0x100, RESERVED = 512 << 20, TEXT = 96 };
enum { UNINITIALIZED = 1, INVALID = 2, NOT_SUPPORTED = 3, NOT_FOUND = 6, TOO_SMALL = 7, BAD_VERSION = 25 };

typedef struct { unsigned pid; u64 used; } process;

static int started;

#define INDEX(d) ((int)((d) % SLICE) - 1)
#define STARTED if (!started) return UNINITIALIZED

// setting overwrites value if the key is set. An index below 0 is none.
static char *setting(const char *key, int index, char value[TEXT]) {
	char wanted[40], line[TEXT];
	int n = snprintf(wanted, sizeof wanted, index < 0 ? "%s " : "%s.%d ", key, index);
	FILE *f = fopen(SETTINGS, "re");
	while (f && fgets(line, sizeof line, f)) {
		if (strncmp(line, wanted, n) || !strchr(line, '\n')) continue;
		*strchr(line, '\n') = 0;
		strcpy(value, line + n);
	}
	if (f) fclose(f);
	return value;
}

static u64 number(const char *key, int index, u64 usual) {
	char text[TEXT] = "";
	return *setting(key, index, text) ? strtoull(text, NULL, 0) : usual;
}

static char *uuid_of(device d, char text[TEXT]) {
	snprintf(text, TEXT, "GPU-%08x-0000-0000-0000-000000000000", 0xa0 + INDEX(d));
	return setting(d & SLICE ? "mig" : "uuid", INDEX(d), text);
}

static int copy(char *into, unsigned size, const char *text) {
	STARTED;
	if (strlen(text) >= size) return TOO_SMALL;
	strcpy(into, text);
	return 0;
}

static u64 used_of(device d) {
	char uuid[TEXT];
	void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
	u64 (*allocated)(const char *) = driver ? dlsym(driver, "fake_used_bytes") : NULL;
	return number("used", INDEX(d), 0) + (allocated ? allocated(uuid_of(d, uuid)) : 0);
}

static u64 total_of(device d) { return number("total", INDEX(d), 80ULL << 30) / (d & SLICE ? 2 : 1); }

int nvmlInit_v2(void) {
	int status = number("init", -1, 0);
	started += !status;
	return status;
}

int nvmlShutdown(void) { STARTED; started--; return 0; }

const char *nvmlErrorString(int status) {
	switch (status) {
	case UNINITIALIZED: return "Uninitialized";
	case NOT_SUPPORTED: return "Not Supported";
	case 4: return "Insufficient Permissions";
	case NOT_FOUND: return "Not Found";
	case 15: return "GPU is lost";
	default: return "Unknown Error";
	}
}

int nvmlSystemGetDriverVersion(char *text, unsigned size) { return copy(text, size, "999.00.01"); }

int nvmlDeviceGetCount_v2(unsigned *count) { STARTED; *count = number("gpus", -1, 1); return 0; }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, device *d) {
	STARTED;
	*d = index + 1;
	return index < number("gpus", -1, 1) ? number("open", index, 0) : INVALID;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, device *d) {
	STARTED;
	char text[TEXT];
	for (device card = 1; card <= number("gpus", -1, 1); card++)
		for (*d = card; *d < 2 * SLICE; *d += SLICE)
			if (!strcmp(uuid, uuid_of(*d, text))) return number("open", INDEX(card), 0);
	return NOT_FOUND;
}

int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(device slice, device *d) {
	STARTED;
	*d = slice & SLICE ? slice - SLICE : 0;
	return *d ? 0 : INVALID;
}

int nvmlDeviceGetIndex(device d, unsigned *index) { STARTED; *index = d & SLICE ? 0 : INDEX(d); return 0; }

int nvmlDeviceGetName(device d, char *text, unsigned size) {
	char name[TEXT] = "NVIDIA Fake";
	return copy(text, size, setting("name", INDEX(d), name));
}

int nvmlDeviceGetUUID(device d, char *text, unsigned size) {
	char uuid[TEXT];
	return copy(text, size, uuid_of(d, uuid));
}

int nvmlDeviceGetClockInfo(device d, int kind, unsigned *mhz) {
	STARTED;
	*mhz = kind == 1 ? number("clock", INDEX(d), 1410) : 1593;
	return d & SLICE ? INVALID : 0;
}

int nvmlDeviceGetMaxClockInfo(device d, int kind, unsigned *mhz) {
	STARTED;
	*mhz = kind == 1 ? 1410 : 1593;
	return d & SLICE ? INVALID : 0;
}

int nvmlDeviceGetComputeRunningProcesses(device d, unsigned *count, process *list) {
	STARTED;
	unsigned room = *count;
	*count = number("processes", INDEX(d), 1);
	if (*count > room) return TOO_SMALL;
	for (unsigned i = 0; i < *count; i++) {
		list[i].pid = i || number("container", -1, 0) ? 5000000 + i : getpid();
		list[i].used = i ? -1ULL : used_of(d);
	}
	return 0;
}

#ifdef OLD_DRIVER
#define nvmlDeviceGetCurrentClocksEventReasons nvmlDeviceGetCurrentClocksThrottleReasons
#endif
int nvmlDeviceGetCurrentClocksEventReasons(device d, u64 *bits) {
	STARTED;
	*bits = number("reasons", INDEX(d), 0);
	return d & SLICE ? INVALID : 0;
}

typedef struct { u64 total, free, used; } memory;
typedef struct { unsigned version; u64 total, reserved, free, used; } memory_v2;

#ifdef OLD_DRIVER
enum { COUNTED_AS_USED = 0 };
#else
enum { COUNTED_AS_USED = RESERVED };

int nvmlDeviceGetMemoryInfo_v2(device d, memory_v2 *m) {
	STARTED;
	if (m->version != (sizeof *m | 2 << 24)) return BAD_VERSION;
	u64 total = total_of(d), used = used_of(d);
	*m = (memory_v2){m->version, total + RESERVED, RESERVED, total - used, used};
	return number("memory", INDEX(d), 0);
}
#endif

int nvmlDeviceGetMemoryInfo(device d, memory *m) {
	STARTED;
	u64 total = total_of(d), used = used_of(d);
	*m = (memory){total + COUNTED_AS_USED, total - used, used + COUNTED_AS_USED};
	return number("memory", INDEX(d), 0);
}
