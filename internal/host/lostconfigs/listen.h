/* With no GPU, cuDNN 9.8 to 9.11 rank the configurations of some tensor-core engines, and then leave them
 * out of the heuristic's results: "Failed to init host reserved space". Only the log tells which they
 * were. So call lost_listen, get CUDNN_ATTR_ENGINEHEUR_RESULTS, and call lost_stop. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LOST_MOST_KNOBS = 16, LOST_MOST_CONFIGS = 256, LOST_MOST_TRIED = 1024, LOST_NAME_BYTES = 512 };

struct lost_config {
    int position; /* how many of the results were ranked before it */
    int knobs, kinds[LOST_MOST_KNOBS];
    int64_t engine, values[LOST_MOST_KNOBS];
};

struct lost_list {
    int count;
    struct lost_config configs[LOST_MOST_CONFIGS];
    size_t version; /* of cuDNN */
    char graph[4096]; /* the problem, as the log spells it in JSON */
    int tried;
    uint64_t hashes[LOST_MOST_TRIED]; /* of each configuration that cuDNN checked, in its order */
    unsigned old_mask;                /* the program's own logging */
    void *old_data, *old_callback;
};

static inline int lost_in_release(size_t version) { return version >= 90800 && version < 91200; }

/* The values of cudnnBackendKnobType_t, from 0. */
static const char *const lost_knob_names[] = {
    "SPLIT_K", "SWIZZLE", "TILE_SIZE", "USE_TEX", "EDGE", "KBLOCK", "LDGA", "LDGB", "CHUNK_K", "SPLIT_H", "WINO_TILE",
    "MULTIPLY", "SPLIT_K_BUF", "TILEK", "STAGES", "REDUCTION_MODE", "CTA_SPLIT_K_MODE", "SPLIT_K_SLC", "IDX_MODE",
    "SLICED", "SPLIT_RS", "SINGLEBUFFER", "LDGC", "SPECFILT", "KERNEL_CFG", "WORKSPACE"};

/* The log spells a configuration as {"engineId":45,"smVersion":900,"knobChoices":{"CUDNN_KNOB_TYPE_STAGES":4}}. */
static const char lost_config_start[] = "{\"engineId\":";

static uint64_t lost_hash(const char *config) {
    uint64_t hash = 0;
    while (*config && *config != '}') hash = hash * 1099511628211u + *config++;
    return hash;
}

/* Read a configuration, with its knobs in numeric order. */
static void lost_read(struct lost_config *c, const char *config) {
    c->engine = atoll(config + strlen(lost_config_start));
    c->knobs = 0;
    for (int kind = 0; kind < (int)(sizeof lost_knob_names / sizeof *lost_knob_names); kind++) {
        char key[48] = "_KNOB_TYPE_";
        const char *found = strstr(config, strcat(strcat(key, lost_knob_names[kind]), "\":"));
        if (!found || c->knobs == LOST_MOST_KNOBS) continue;
        c->kinds[c->knobs] = kind;
        c->values[c->knobs++] = atoll(found + strlen(key));
    }
}

/* Spell a configuration as eng45{k2=0,k14=4}. */
static inline void lost_spell(char name[LOST_NAME_BYTES], const struct lost_config *c) {
    name += sprintf(name, "eng%lld{", (long long)c->engine);
    for (int i = 0; i < c->knobs; i++) name += sprintf(name, "%sk%d=%lld", i ? "," : "", c->kinds[i], (long long)c->values[i]);
    strcpy(name, "}");
}

/* cuDNN 9.8 and 9.9 log each failure with the reasons of the first one. There, the engines that
 * are lost are told by their knobs: no other has both of these and no LDGA. */
static int lost_for(const char *config, const char *reason, size_t version) {
    if (version >= 91000) return strstr(reason, "Failed to init host reserved space") != NULL;
    return strstr(config, "_KBLOCK") && strstr(config, "_STAGES") && !strstr(config, "_LDGA");
}

static pthread_mutex_t lost_lock = PTHREAD_MUTEX_INITIALIZER;
static __thread struct lost_list *lost_listener;

/* Given its default callback back, cuDNN would empty the file of CUDNN_LOGDEST_DBG.
 * So once we have listened, we go on writing that log for it. */
static FILE *lost_log;
static unsigned lost_log_mask;

static FILE *lost_open_log(const char *name) {
    if (!strcmp(name, "stdout")) return stdout;
    if (!strcmp(name, "stderr")) return stderr;
    char path[4096];
    const char *pid = strstr(name, "%i"); /* cuDNN puts the process's ID there. */
    if (pid) snprintf(path, sizeof path, "%.*s%d%s", (int)(pid - name), name, (int)getpid(), pid + 2);
    return fopen(pid ? path : name, "ae");
}

static void lost_write_log(int severity, const char *line) {
    if (!lost_log || !(lost_log_mask >> severity & 1)) return;
    flockfile(lost_log);
    fprintf(lost_log, "\n%c! %s\n", "FEWI"[severity & 3], line);
    while (*(line += strlen(line) + 1)) fprintf(lost_log, "%c! %s\n", "fewi"[severity & 3], line);
    fputc('\n', lost_log);
    fflush(lost_log);
    funlockfile(lost_log);
}

/* A message is a run of strings that ends with an empty one. cuDNN sends one for each configuration that
 * it checks, and then one that lists those that failed, each with its reasons. */
static void lost_hear(int severity, void *data, const void *details, const char *line) {
    (void)data, (void)details;
    lost_write_log(severity, line);
    struct lost_list *list = lost_listener;
    if (!list) return;
    int is_check = strstr(line, "EngineCfgVisualize") != NULL, next = 0, failed = 0;
    if (!is_check && !strstr(line, "engine_config_support_checks")) return;
    for (const char *failing = NULL; *line; line += strlen(line) + 1) {
        const char *config = strstr(line, lost_config_start);
        if (config && is_check) {
            if (!list->tried) snprintf(list->graph, sizeof list->graph, "%s", strchr(line, '{'));
            if (list->tried < LOST_MOST_TRIED) list->hashes[list->tried++] = lost_hash(config);
        } else if (config) {
            int at = next;
            for (uint64_t hash = lost_hash(config); at < list->tried && list->hashes[at] != hash;) at++;
            failing = at < list->tried ? config : NULL; /* Else its engine did not start. */
            if (failing) next = at + 1, failed++;
        } else if (failing && lost_for(failing, line, list->version) && list->count < LOST_MOST_CONFIGS) {
            lost_read(&list->configs[list->count], failing);
            list->configs[list->count++].position = next - failed;
            failing = NULL;
        }
    }
}

/* The last arguments are cudnnGetCallback and cudnnSetCallback. */
static void lost_listen(struct lost_list *list, size_t version, void *get_callback, void *set_callback) {
    enum { INFO = 1 << 3 };
    pthread_mutex_lock(&lost_lock);
    list->count = list->tried = 0;
    list->version = version;
    lost_listener = list;
    ((int (*)(unsigned *, void **, void **))get_callback)(&list->old_mask, &list->old_data, &list->old_callback);
    ((int (*)(unsigned, void *, void *))set_callback)(INFO | list->old_mask, NULL, (void *)lost_hear);
    const char *destination = getenv("CUDNN_LOGDEST_DBG");
    if (list->old_callback || !destination) return;
    lost_log = lost_open_log(destination);
    lost_log_mask = list->old_mask;
    list->old_callback = (void *)lost_hear;
}

static void lost_stop(struct lost_list *list, void *set_callback) {
    ((int (*)(unsigned, void *, void *))set_callback)(list->old_mask, list->old_data, list->old_callback);
    lost_listener = NULL;
    pthread_mutex_unlock(&lost_lock);
}
