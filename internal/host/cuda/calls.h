// A table of the driver's functions, and a caller for each, since Go cannot call a C pointer.
#include "declarations.h"

#define DRV_FIELD(name, parameters, arguments) drv_status (*name) parameters;
typedef struct { DRV_FUNCTIONS(DRV_FIELD) } drv_table;

enum { DRV_COUNT = sizeof(drv_table) / sizeof(void *), DRV_MISSING = 99999 };

#define DRV_NAME(name, parameters, arguments) #name,
static inline const char *drv_name(int i) {
	static const char *const names[] = {DRV_FUNCTIONS(DRV_NAME)};
	return names[i];
}

#define DRV_WITH_TABLE(...) (drv_table *table, __VA_ARGS__)
#define DRV_CALLER(name, parameters, arguments) \
	static inline drv_status call_##name DRV_WITH_TABLE parameters { return table->name ? table->name arguments : DRV_MISSING; }
DRV_FUNCTIONS(DRV_CALLER)
