// What the stand-in driver offers the stand-in cuDNN.
#include <stddef.h>

// standin_setting reads a "key value" line of SETTINGS, or "key.index value" for an index of 0 or more.
const char *standin_setting(const char *key, long index, const char *usual);
double standin_number(const char *key, long index, double usual);
// standin_log appends a line to LOG. One that starts with "violation" fails the test.
void standin_log(const char *format, ...) __attribute__((format(printf, 1, 2)));
// standin_memory checks that a stretch lies in one allocation, and returns it if that is small enough to be real.
void *standin_memory(const void *address, size_t bytes, const char *what);
// standin_pattern returns what a tensor was last filled with over and over, and sets that pattern's bytes.
const void *standin_pattern(const void *address, size_t bytes, size_t *period);
// standin_promise has each read of an allocation call compute, until that allocation is next written.
void standin_promise(const void *address, void (*compute)(void *into, size_t offset));
// standin_launch takes a kernel of so many milliseconds, and returns the context's sticky error.
int standin_launch(void *stream, double ms);
// standin_device returns the card of the context that is current on this thread, or -1.
int standin_device(void);
void standin_break(void);
void standin_wait(void);
extern long standin_descriptors;

#define REQUIRE(condition) ((condition) || (standin_log("violation: %s needs %s", __func__, #condition), 0))
