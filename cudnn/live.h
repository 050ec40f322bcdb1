// A table of the functions that need a GPU, and a caller for each, since Go cannot call a C pointer.
#include "backend.h"

#define DNN_FIELD(name, parameters, arguments) dnn_status (*name) parameters;
typedef struct { DNN_LIVE_FUNCTIONS(DNN_FIELD) } dnn_live;

enum { DNN_LIVE_COUNT = sizeof(dnn_live) / sizeof(void *) };

#define DNN_NAME(name, parameters, arguments) #name,
static inline const char *dnn_live_name(int i) {
	static const char *const names[] = {DNN_LIVE_FUNCTIONS(DNN_NAME)};
	return names[i];
}

#define DNN_WITH_TABLE(...) (dnn_live *table, __VA_ARGS__)
#define DNN_CALLER(name, parameters, arguments) \
	static inline dnn_status call_##name DNN_WITH_TABLE parameters { return table->name arguments; }
DNN_LIVE_FUNCTIONS(DNN_CALLER)
