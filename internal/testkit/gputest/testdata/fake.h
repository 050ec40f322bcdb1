// What the fake driver offers the fake cuDNN.
#include <stddef.h>

// fake_setting reads a "key value" line of SETTINGS, or "key.index value" for an index of 0 or more.
const char *fake_setting(const char *key, long index, const char *usual);
double fake_number(const char *key, long index, double usual);
// fake_log appends a line to LOG. One that starts with "violation" fails the test.
void fake_log(const char *format, ...) __attribute__((format(printf, 1, 2)));
// fake_memory checks that a stretch lies in one allocation, and returns it if that is small enough to be real.
void *fake_memory(const void *address, size_t bytes, const char *what);
// fake_pattern returns what a tensor was last filled with over and over, and sets that pattern's bytes.
const void *fake_pattern(const void *address, size_t bytes, size_t *period);
// fake_promise has each read of an allocation call compute, until that allocation is next written.
void fake_promise(const void *address, void (*compute)(void *into, size_t offset));
// fake_launch takes a kernel of so many milliseconds, and returns the context's sticky error.
int fake_launch(void *stream, double ms);
// fake_device returns the card of the context that is current on this thread, or -1.
int fake_device(void);
void fake_break(void);
void fake_wait(void);
extern long fake_descriptors;

#define REQUIRE(condition) ((condition) || (fake_log("violation: %s needs %s", __func__, #condition), 0))
