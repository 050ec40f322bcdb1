// A table of NVML's functions, and a caller for each, since Go cannot call a C pointer.
#include "declarations.h"

#define FIELD(result, name, parameters, arguments) result (*name) parameters;
typedef struct { ML_FUNCTIONS(FIELD) } ml_api;

enum { ML_COUNT = sizeof(ml_api) / sizeof(void *) };

#define NAME(result, name, parameters, arguments) #name,
static inline const char *ml_name(int i) {
	static const char *const names[] = {ML_FUNCTIONS(NAME)};
	return names[i];
}

// A function that the driver lacks answers as NVML itself would. Go checks for nvmlErrorString.
#define WITH_API(...) (ml_api *api, ##__VA_ARGS__)
#define CALLER(result, name, parameters, arguments) \
	static inline result call_##name WITH_API parameters { \
		return api->name ? api->name arguments : (result)ML_FUNCTION_NOT_FOUND; \
	}
ML_FUNCTIONS(CALLER)
