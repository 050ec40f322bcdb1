// Puts the configurations of listen.h back for a program that calls cuDNN's backend API itself, as PyTorch does.
// Call lost_cudnnBackend... in place of cudnnBackend..., and lost_watch on each heuristic. A lost configuration
// then fills one of the caller's descriptors, and this file answers for it, its engine and its plan.
//
// A process can hold only one cuDNN, so the workspaces come from convcliff in a child process: see
// planner/restorer.go. The includer declares cuDNN's API and defines:
//
//	CUDNN(name)               the real cuDNN's function
//	LOST_SET_DEVICE(d, name)  sets an attribute to the card's properties
//	LOST_CARD                 the card's description
//	LOST_PROGRAM              convcliff's executable
//	LOST_RESTORER             the path of the later cuDNN, or NULL or "" if there is none
#include <fcntl.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "listen.h"

enum { LOST_MOST_NOTES = 16 };

// A lost_entry is what is kept of one descriptor, for as long as that lives.
struct lost_entry {
	cudnnBackendDescriptor_t descriptor;
	cudnnBackendDescriptor_t graph; // of a heuristic that is watched
	bool follows_loss;              // for a configuration: one that stays lost was ranked before it
	bool is_restored;               // The rest is set only then.
	struct lost_config config;
	int64_t workspace, numerical_count, behavior_count;
	int numerical[LOST_MOST_NOTES], behavior[LOST_MOST_NOTES];
	struct lost_entry *next;
};

static pthread_mutex_t lost_entries_lock = PTHREAD_MUTEX_INITIALIZER;
static struct lost_entry *lost_entries;

// lost_entry_of returns a copy of a descriptor's entry, which is all zero if it has none.
static struct lost_entry lost_entry_of(cudnnBackendDescriptor_t d) {
	pthread_mutex_lock(&lost_entries_lock);
	struct lost_entry *e = lost_entries, copy = {0};
	while (e && e->descriptor != d) e = e->next;
	if (e) copy = *e;
	pthread_mutex_unlock(&lost_entries_lock);
	return copy;
}

// lost_keep forgets a descriptor's entry, and keeps a copy of the new one unless that is NULL.
static void lost_keep(cudnnBackendDescriptor_t d, const struct lost_entry *new) {
	pthread_mutex_lock(&lost_entries_lock);
	struct lost_entry **link = &lost_entries;
	while (*link && (*link)->descriptor != d) link = &(*link)->next;
	struct lost_entry *old = *link;
	if (old) *link = old->next;
	free(old);
	if (new) {
		struct lost_entry *e = malloc(sizeof *e);
		*e = *new;
		e->descriptor = d, e->next = lost_entries, lost_entries = e;
	}
	pthread_mutex_unlock(&lost_entries_lock);
}

static struct {
	pthread_mutex_t lock;
	pid_t pid;
	int questions[2]; // We keep the reading end too, so that writing to a child that has crashed raises no signal.
	FILE *answers;
} lost_child = {PTHREAD_MUTEX_INITIALIZER};

static bool lost_start_child(const char *restorer) {
	int answers[2];
	if (pipe2(lost_child.questions, O_CLOEXEC) || pipe2(answers, O_CLOEXEC)) return false;
	const char *libraries = getenv("LD_LIBRARY_PATH");
	char *search = NULL;
	if (libraries && asprintf(&search, "LD_LIBRARY_PATH=%s", libraries) < 0) search = NULL;
	char *arguments[] = {LOST_PROGRAM, (char *)restorer, LOST_CARD, NULL};
	char *environment[] = {"CONVCLIFF_WORKER=restorer", search, NULL};
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, lost_child.questions[0], 0);
	posix_spawn_file_actions_adddup2(&actions, answers[1], 1);
	posix_spawn_file_actions_addopen(&actions, 2, "/dev/null", O_WRONLY, 0);
	if (posix_spawn(&lost_child.pid, arguments[0], &actions, NULL, arguments, environment)) lost_child.pid = 0;
	posix_spawn_file_actions_destroy(&actions);
	free(search);
	close(answers[1]);
	lost_child.answers = fdopen(answers[0], "r");
	return lost_child.answers;
}

static void lost_end_child(void) {
	close(lost_child.questions[0]), close(lost_child.questions[1]);
	fclose(lost_child.answers);
	lost_child.answers = NULL;
	if (lost_child.pid) waitpid(lost_child.pid, NULL, 0);
}

// lost_workspace asks the child for a configuration's workspace. It returns -1 if that stays unknown.
static int64_t lost_workspace(const struct lost_config *c, const char *graph) {
	const char *restorer = LOST_RESTORER;
	if (!restorer || !*restorer) return -1;
	char name[LOST_NAME_BYTES], answer[32];
	int64_t workspace = -1;
	lost_spell(name, c);
	pthread_mutex_lock(&lost_child.lock);
	if (lost_child.answers || lost_start_child(restorer)) {
		dprintf(lost_child.questions[1], "%s %s\n", name, graph);
		if (fgets(answer, sizeof answer, lost_child.answers)) workspace = atoll(answer);
		else lost_end_child();
	}
	pthread_mutex_unlock(&lost_child.lock);
	return workspace;
}

// lost_restore fills in an entry: the workspace from the child, and the notes from the engine, which still starts.
static bool lost_restore(struct lost_entry *e, cudnnBackendDescriptor_t graph, const char *graph_json) {
	if ((e->workspace = lost_workspace(&e->config, graph_json)) < 0) return false;
	cudnnBackendDescriptor_t engine;
	CUDNN(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine);
	CUDNN(cudnnBackendSetAttribute)(engine, CUDNN_ATTR_ENGINE_OPERATION_GRAPH, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &graph);
	CUDNN(cudnnBackendSetAttribute)(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1, &e->config.engine);
	LOST_SET_DEVICE(engine, CUDNN_ATTR_ENGINE_DEVICEPROP);
	e->is_restored = !CUDNN(cudnnBackendFinalize)(engine) &&
		!CUDNN(cudnnBackendGetAttribute)(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
			LOST_MOST_NOTES, &e->numerical_count, e->numerical) &&
		!CUDNN(cudnnBackendGetAttribute)(engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
			LOST_MOST_NOTES, &e->behavior_count, e->behavior);
	CUDNN(cudnnBackendDestroyDescriptor)(engine);
	return e->is_restored;
}

static cudnnStatus_t lost_real_results(cudnnBackendDescriptor_t heuristic, int64_t room, int64_t *count, void *configs) {
	return CUDNN(cudnnBackendGetAttribute)(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
		room, count, configs);
}

// lost_results asks twice: once to hear where the lost configurations belong, and then for the places between them.
static cudnnStatus_t lost_results(const struct lost_entry *heuristic, int64_t room, int64_t *count,
		cudnnBackendDescriptor_t *configs) {
	struct lost_list *list = malloc(sizeof *list);
	cudnnBackendDescriptor_t *own = calloc(room, sizeof *own);
	int64_t found = 0, placed = 0, filled = 0;
	for (int i = 0; i < room; i++) CUDNN(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, &own[i]);
	lost_listen(list, CUDNN(cudnnGetVersion)(), CUDNN(cudnnGetCallback), CUDNN(cudnnSetCallback));
	cudnnStatus_t status = lost_real_results(heuristic->descriptor, room, &found, own);
	lost_stop(list, CUDNN(cudnnSetCallback));
	for (int i = 0; i < room; i++) CUDNN(cudnnBackendDestroyDescriptor)(own[i]);

	bool follows_loss = false;
	for (int next = 0; filled < room && (placed < found || next < list->count);) {
		struct lost_entry e = {.follows_loss = follows_loss};
		if (next < list->count && (list->configs[next].position <= placed || placed >= found)) {
			e.config = list->configs[next++];
			if (!lost_restore(&e, heuristic->graph, list->graph)) {
				follows_loss = true;
				continue;
			}
		} else {
			own[placed++] = configs[filled];
		}
		lost_keep(configs[filled++], e.is_restored || e.follows_loss ? &e : NULL);
	}
	if (placed) status = lost_real_results(heuristic->descriptor, placed, &found, own);
	else if (filled) status = CUDNN_STATUS_SUCCESS;
	if (count) *count = filled;
	free(own), free(list);
	return status;
}

static cudnnStatus_t lost_answer(const void *known, size_t size, int64_t n, int64_t room, int64_t *count, void *values) {
	if (values) memcpy(values, known, size * (n < room ? n : room));
	if (count) *count = n;
	return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t lost_knobs(const struct lost_config *c, int64_t room, int64_t *count, cudnnBackendDescriptor_t *knobs) {
	for (int i = 0; knobs && i < c->knobs && i < room; i++) {
		CUDNN(cudnnBackendSetAttribute)(knobs[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, 1, &c->kinds[i]);
		CUDNN(cudnnBackendSetAttribute)(knobs[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, CUDNN_TYPE_INT64, 1, &c->values[i]);
		CUDNN(cudnnBackendFinalize)(knobs[i]);
	}
	if (count) *count = c->knobs;
	return CUDNN_STATUS_SUCCESS;
}

// lost_watch has a heuristic's results restored. Its graph must live until they are read.
static void lost_watch(cudnnBackendDescriptor_t heuristic, cudnnBackendDescriptor_t graph) {
	if (lost_in_release(CUDNN(cudnnGetVersion)())) lost_keep(heuristic, &(struct lost_entry){.graph = graph});
}

static cudnnStatus_t lost_cudnnBackendGetAttribute(cudnnBackendDescriptor_t d, cudnnBackendAttributeName_t name,
		cudnnBackendAttributeType_t type, int64_t room, int64_t *count, void *values) {
	struct lost_entry e = lost_entry_of(d);
	if (e.graph && name == CUDNN_ATTR_ENGINEHEUR_RESULTS && room > 0 && values) return lost_results(&e, room, count, values);
	if (!e.is_restored) return CUDNN(cudnnBackendGetAttribute)(d, name, type, room, count, values);
	switch (name) {
	case CUDNN_ATTR_ENGINECFG_ENGINE:
		if (values && room > 0) lost_keep(*(cudnnBackendDescriptor_t *)values, &e);
		if (count) *count = 1;
		return CUDNN_STATUS_SUCCESS;
	case CUDNN_ATTR_ENGINECFG_KNOB_CHOICES: return lost_knobs(&e.config, room, count, values);
	case CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE:
	case CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE: return lost_answer(&e.workspace, sizeof(int64_t), 1, room, count, values);
	case CUDNN_ATTR_ENGINE_GLOBAL_INDEX: return lost_answer(&e.config.engine, sizeof(int64_t), 1, room, count, values);
	case CUDNN_ATTR_ENGINE_NUMERICAL_NOTE: return lost_answer(e.numerical, sizeof(int), e.numerical_count, room, count, values);
	case CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE: return lost_answer(e.behavior, sizeof(int), e.behavior_count, room, count, values);
	default: return CUDNN_STATUS_NOT_SUPPORTED;
	}
}

static cudnnStatus_t lost_cudnnBackendSetAttribute(cudnnBackendDescriptor_t d, cudnnBackendAttributeName_t name,
		cudnnBackendAttributeType_t type, int64_t count, const void *values) {
	if (name == CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG) {
		struct lost_entry config = lost_entry_of(*(const cudnnBackendDescriptor_t *)values);
		lost_keep(d, config.is_restored ? &config : NULL);
		if (config.is_restored) return CUDNN_STATUS_SUCCESS;
	}
	return CUDNN(cudnnBackendSetAttribute)(d, name, type, count, values);
}

static cudnnStatus_t lost_cudnnBackendFinalize(cudnnBackendDescriptor_t d) {
	return lost_entry_of(d).is_restored ? CUDNN_STATUS_SUCCESS : CUDNN(cudnnBackendFinalize)(d);
}

static cudnnStatus_t lost_cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t d) {
	lost_keep(d, NULL);
	return CUDNN(cudnnBackendDestroyDescriptor)(d);
}
