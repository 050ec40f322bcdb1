// The fake cuDNN's one kernel: a plain convolution from the descriptors' own strides.
//
//   key           default  meaning
//   ms            50       a kernel's time
//   fastest                an engine, or an algorithm, that takes a fifth less
//   fault.K                for K output channels: sticky, hang, crash, refuse, wrong, or blocking (it waits for the stream)
//   fault_engine           the only engine that has the fault
#include <math.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct { int rank, type; int64_t id, dims[5], strides[5]; } tensor;
typedef struct { tensor t[3]; int64_t padding[3], stride[3], dilation[3], engine, workspace; int result; } problem;
enum { X, W, Y };

static int64_t elements(const tensor *t) {
	int64_t n = 1;
	for (int i = 0; i < t->rank; i++) n *= t->dims[i];
	return n;
}

static size_t size_of(const tensor *t) { return t->type == CUDNN_DATA_DOUBLE ? 8 : t->type == CUDNN_DATA_FLOAT ? 4 : 2; }

static double load(const tensor *t, const void *data, int64_t i) {
	if (t->type == CUDNN_DATA_DOUBLE) return ((double *)data)[i];
	if (t->type == CUDNN_DATA_FLOAT) return ((float *)data)[i];
	int bits = ((uint16_t *)data)[i], digits = t->type == CUDNN_DATA_HALF ? 10 : 7, bias = digits == 10 ? 15 : 127;
	int exponent = (bits & 0x7fff) >> digits, fraction = bits & ((1 << digits) - 1);
	return (bits >> 15 ? -1 : 1) * ldexp(fraction + (exponent ? 1 << digits : 0), (exponent ? exponent : 1) - bias - digits);
}

static void store(const tensor *t, void *data, int64_t i, double value) {
	int digits = t->type == CUDNN_DATA_HALF ? 10 : 7, bias = digits == 10 ? 15 : 127, exponent = value ? ilogb(value) : -bias;
	if (exponent < 1 - bias) exponent = 1 - bias;
	if (t->type == CUDNN_DATA_DOUBLE) ((double *)data)[i] = value;
	else if (t->type == CUDNN_DATA_FLOAT) ((float *)data)[i] = value;
	else ((uint16_t *)data)[i] = (value < 0) << 15 | (((exponent + bias - 1) << digits) + lrint(ldexp(fabs(value), digits - exponent)));
}

// convolve scatters every product, where the code under test gathers.
static void convolve(const problem *p, void *data[3], double scale) {
	const tensor *x = &p->t[X], *w = &p->t[W], *y = &p->t[Y];
	int a = (p->result + 1) % 3, b = (p->result + 2) % 3;
	int64_t outputs = elements(y), taps = elements(w) / w->dims[0], per_group = y->dims[1] / (x->dims[1] / w->dims[1]);
	double *values[3], *sums;
	for (int t = 0; t < 3; t++) {
		values[t] = calloc(elements(&p->t[t]), sizeof(double));
		for (int64_t i = 0; t != p->result && i < elements(&p->t[t]); i++) values[t][i] = load(x, data[t], i);
	}
	sums = values[p->result];
	for (int64_t o = 0; o < outputs; o++) {
		for (int64_t tap = 0; tap < taps / w->dims[1]; tap++) {
			int64_t at[3] = {0}, rest = o, others = tap, inside = 1;
			for (int axis = y->rank - 1; axis >= 2; rest /= y->dims[axis], others /= w->dims[axis], axis--) {
				int64_t out = rest % y->dims[axis], f = others % w->dims[axis];
				int64_t in = out * p->stride[axis - 2] + f * p->dilation[axis - 2] - p->padding[axis - 2];
				inside &= in >= 0 && in < x->dims[axis];
				at[X] += in * x->strides[axis], at[W] += f * w->strides[axis], at[Y] += out * y->strides[axis];
			}
			int64_t k = rest % y->dims[1], n = rest / y->dims[1];
			at[X] += n * x->strides[0] + k / per_group * w->dims[1] * x->strides[1];
			at[W] += k * w->strides[0];
			at[Y] += n * y->strides[0] + k * y->strides[1];
			for (int64_t c = 0; inside && c < w->dims[1]; c++, at[X] += x->strides[1], at[W] += w->strides[1])
				sums[at[p->result]] += values[a][at[a]] * values[b][at[b]];
		}
	}
	for (int64_t i = 0; i < elements(&p->t[p->result]); i++) store(x, data[p->result], i, scale * sums[i]);
	for (int t = 0; t < 3; t++) free(values[t]);
}

// The last result that was too large to compute whole. Each element is computed when it is read.
static struct { problem p; void *data[3]; double scale, *values[3]; int64_t periods[3]; int decoded; } promised;

// row adds up n products of operands a and b, which start at those places and take those steps.
static double row(int a, int b, const int64_t at[3], const int64_t step[3], int64_t n) {
	const int64_t *period = promised.periods, step_a = step[a] % period[a], step_b = step[b] % period[b];
	double sum = 0;
	for (int64_t i = at[a] % period[a], j = at[b] % period[b]; n > 0; n--) {
		sum += promised.values[a][i] * promised.values[b][j];
		if ((i += step_a) >= period[a]) i -= period[a];
		if ((j += step_b) >= period[b]) j -= period[b];
	}
	return sum;
}

// gather sums the products of the result's element at a place, over the spatial axes from one on.
// On each it goes through the taps, or for a weight through the outputs.
static double gather(const int64_t place[5], int axis, const int64_t from[3], const int64_t step[3], int64_t n) {
	const problem *p = &promised.p;
	const tensor *x = &p->t[X], *w = &p->t[W], *y = &p->t[Y];
	int a = (p->result + 1) % 3, b = (p->result + 2) % 3;
	if (axis == x->rank) return row(a, b, from, step, n);
	int64_t stride = p->stride[axis - 2], reach = p->dilation[axis - 2], padding = p->padding[axis - 2];
	double sum = 0;
	for (int64_t i = 0; i < (p->result == W ? y : w)->dims[axis]; i++) {
		int64_t tap = p->result == W ? place[axis] : i;
		int64_t out = p->result == W ? i : p->result == Y ? place[axis] : (place[axis] + padding - tap * reach) / stride;
		int64_t in = out * stride + tap * reach - padding;
		if (in < 0 || in >= x->dims[axis] || out < 0 || out >= y->dims[axis] || (p->result == X && in != place[axis])) continue;
		int64_t at[3] = {from[X] + in * x->strides[axis], from[W] + tap * w->strides[axis], from[Y] + out * y->strides[axis]};
		if (p->result == W && axis == x->rank - 1) { // For speed, the rest of this axis is one row.
			int64_t length = (x->dims[axis] - 1 - in) / stride + 1, along[3] = {stride * x->strides[axis], 0, y->strides[axis]};
			for (; n > 0; n--, at[X] += step[X], at[Y] += step[Y]) sum += row(a, b, at, along, length < y->dims[axis] - out ? length : y->dims[axis] - out);
			break;
		}
		sum += gather(place, axis + 1, at, step, n);
	}
	return sum;
}

static void compute_promised(void *into, size_t offset) {
	const problem *p = &promised.p;
	const tensor *x = &p->t[X], *w = &p->t[W], *y = &p->t[Y], *result = &p->t[p->result];
	for (int t = 0; t < 3 && !promised.decoded; t++) {
		if (t == p->result) continue;
		size_t period;
		const void *pattern = fake_pattern(promised.data[t], elements(&p->t[t]) * size_of(x), &period);
		promised.periods[t] = period / size_of(x), promised.values[t] = realloc(promised.values[t], promised.periods[t] * sizeof(double));
		for (int64_t i = 0; i < promised.periods[t]; i++) promised.values[t][i] = load(x, pattern, i);
	}
	promised.decoded = 1;
	int64_t place[5], per_group = y->dims[1] / (x->dims[1] / w->dims[1]), group = w->dims[1];
	for (int axis = 0; axis < x->rank; axis++) place[axis] = offset / size_of(x) / result->strides[axis] % result->dims[axis];
	// The first product's sample, output channel and input channel; and which of those the sum goes along.
	int64_t n = p->result == W ? 0 : place[0];
	int64_t k = p->result == W ? place[0] : p->result == Y ? place[1] : place[1] / group * per_group;
	int64_t c = p->result == Y ? 0 : place[1] % group;
	int64_t from[3] = {n * x->strides[0] + (k / per_group * group + c) * x->strides[1], k * w->strides[0] + c * w->strides[1], n * y->strides[0] + k * y->strides[1]};
	int64_t steps[3][3] = {[X] = {0, w->strides[0], y->strides[1]}, [W] = {x->strides[0], 0, y->strides[0]}, [Y] = {x->strides[1], w->strides[1], 0}};
	int64_t lengths[3] = {[X] = per_group, [W] = x->dims[0], [Y] = group};
	store(x, into, 0, promised.scale * gather(place, 2, from, steps[p->result], lengths[p->result]));
}

static cudaStream_t stream;

static cudnnStatus_t run(const problem *p, void *data[3], void *workspace) {
	char fault[32] = "";
	if (fake_number("fault_engine", -1, p->engine) == p->engine) strcpy(fault, fake_setting("fault", p->t[Y].dims[1], ""));
	if (!strcmp(fault, "refuse")) return CUDNN_STATUS_NOT_SUPPORTED;
	if (!strcmp(fault, "crash")) raise(SIGSEGV);
	if (!strcmp(fault, "blocking")) fake_wait();
	while (!strcmp(fault, "hang")) pause();

	int real = elements(&p->t[Y]) * (elements(&p->t[W]) / p->t[W].dims[0]) < 4000000;
	for (int i = 0; i < 3; i++) {
		real &= !!fake_memory(data[i], elements(&p->t[i]) * size_of(&p->t[i]), "a tensor");
		(void)REQUIRE((uintptr_t)data[i] % 32 == 0 && data[i] != data[(i + 1) % 3] && data[i] != workspace);
	}
	fake_memory(workspace, p->workspace, "the workspace");
	if (fake_launch(stream, fake_number("ms", -1, 50) * (fake_number("fastest", -1, -1) == p->engine ? 0.8 : 1))) return CUDNN_STATUS_EXECUTION_FAILED;
	if (!strcmp(fault, "sticky")) fake_break(); // As on a card, it shows only at the next call.
	// The result is computed once, where it is still all ones.
	double scale = strcmp(fault, "wrong") ? 1 : 0.5;
	if (real && *(uint16_t *)data[p->result] == 0xffff) convolve(p, data, scale);
	if (!real) {
		promised.p = *p, promised.scale = scale, promised.decoded = 0, memcpy(promised.data, data, sizeof promised.data);
		fake_promise(data[p->result], compute_promised);
	}
	return CUDNN_STATUS_SUCCESS;
}
