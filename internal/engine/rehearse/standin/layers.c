// The cuDNN calls that need a live handle, which only a GPU can give. None reaches the real library.
// Where one would ask for scratch memory it gets none, and the listener is told.
#include "standin.h"

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) { *handle = new_handle(); return CUDNN_STATUS_SUCCESS; }
cudnnStatus_t cudnnGetStream(cudnnHandle_t handle, cudaStream_t *stream) { *stream = NULL; return CUDNN_STATUS_SUCCESS; }

SUCCEEDS(cudnnDestroy) SUCCEEDS(cudnnSetStream) SUCCEEDS(cudnnPoolingForward)
SUCCEEDS(cudnnBatchNormalizationForwardInference) SUCCEEDS(cudnnBatchNormalizationForwardTrainingEx)
SUCCEEDS(cudnnBatchNormalizationBackwardEx) SUCCEEDS(cudnnCTCLoss) SUCCEEDS(cudnnCTCLoss_v8)
SUCCEEDS(cudnnSpatialTfGridGeneratorForward) SUCCEEDS(cudnnSpatialTfGridGeneratorBackward)
SUCCEEDS(cudnnSpatialTfSamplerForward) SUCCEEDS(cudnnSpatialTfSamplerBackward)
SUCCEEDS(cudnnSetDropoutDescriptor) SUCCEEDS(cudnnRestoreDropoutDescriptor)
SUCCEEDS(cudnnRNNForward) SUCCEEDS(cudnnRNNBackwardData_v8) SUCCEEDS(cudnnRNNBackwardWeights_v8)

// The legacy API cannot choose an algorithm for a described card.
#define REFUSES(name) FAILS(name, CUDNN_STATUS_NOT_SUPPORTED)
#define LEGACY(pass) \
	REFUSES(cudnnConvolution##pass) REFUSES(cudnnFindConvolution##pass##AlgorithmEx) \
	REFUSES(cudnnGetConvolution##pass##Algorithm_v7) REFUSES(cudnnGetConvolution##pass##WorkspaceSize)
LEGACY(Forward) LEGACY(BackwardData) LEGACY(BackwardFilter) REFUSES(cudnnConvolutionBiasActivationForward)

#define NO_SCRATCH(what) { \
	TELL_UNKNOWN(what); \
	*size = 0; \
	return CUDNN_STATUS_SUCCESS; \
}
typedef cudnnTensorDescriptor_t tensor;

cudnnStatus_t cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(cudnnHandle_t handle, cudnnBatchNormMode_t mode,
	cudnnBatchNormOps_t operations, tensor x, tensor z, tensor y, tensor scale, cudnnActivationDescriptor_t activation,
	size_t *size) NO_SCRATCH("batch_norm")

cudnnStatus_t cudnnGetBatchNormalizationBackwardExWorkspaceSize(cudnnHandle_t handle, cudnnBatchNormMode_t mode,
	cudnnBatchNormOps_t operations, tensor x, tensor y, tensor dy, tensor dz, tensor dx, tensor scale,
	cudnnActivationDescriptor_t activation, size_t *size) NO_SCRATCH("batch_norm")

cudnnStatus_t cudnnGetBatchNormalizationTrainingExReserveSpaceSize(cudnnHandle_t handle, cudnnBatchNormMode_t mode,
	cudnnBatchNormOps_t operations, cudnnActivationDescriptor_t activation, tensor x,
	size_t *size) NO_SCRATCH("batch_norm")

cudnnStatus_t cudnnGetCTCLossWorkspaceSize(cudnnHandle_t handle, tensor probabilities, tensor gradients,
	const int *labels, const int *label_lengths, const int *input_lengths, cudnnCTCLossAlgo_t algorithm,
	cudnnCTCLossDescriptor_t loss, size_t *size) NO_SCRATCH("ctc_loss")

cudnnStatus_t cudnnGetCTCLossWorkspaceSize_v8(cudnnHandle_t handle, cudnnCTCLossAlgo_t algorithm,
	cudnnCTCLossDescriptor_t loss, tensor probabilities, tensor gradients, size_t *size) NO_SCRATCH("ctc_loss")

cudnnStatus_t cudnnDropoutGetStatesSize(cudnnHandle_t handle, size_t *size) {
	TELL_UNKNOWN("recurrent");
	*size = 1; // PyTorch insists on some.
	return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetRNNTempSpaceSizes(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn, cudnnForwardMode_t mode,
		cudnnRNNDataDescriptor_t x, size_t *workspace, size_t *reserve) {
	TELL_UNKNOWN("recurrent");
	if (workspace) *workspace = 0;
	if (reserve) *reserve = 0;
	return CUDNN_STATUS_SUCCESS;
}

// A recurrent network's weights are one buffer: every layer's matrices, and then every layer's biases.
// Each direction of a layer counts as a layer here. It has a matrix for each gate on the input, one for
// each on the hidden state, and perhaps a projection.
struct network {
	cudnnDataType_t type;
	int element_bytes, gates, directions, layers;
	int32_t inputs, hidden, outputs; // outputs is less than hidden where there is a projection
	bool has_biases;
};

static struct network read_network(cudnnRNNDescriptor_t rnn) {
	struct network n = {0};
	cudnnRNNAlgo_t algorithm;
	cudnnRNNMode_t cell;
	cudnnRNNBiasMode_t biases;
	cudnnDirectionMode_t direction;
	cudnnRNNInputMode_t input;
	cudnnDataType_t precision;
	cudnnMathType_t math;
	cudnnDropoutDescriptor_t dropout;
	uint32_t flags;
	CUDNN(cudnnGetRNNDescriptor_v8)(rnn, &algorithm, &cell, &biases, &direction, &input, &n.type, &precision, &math,
		&n.inputs, &n.hidden, &n.outputs, &n.layers, &dropout, &flags);
	n.element_bytes = n.type == CUDNN_DATA_DOUBLE ? 8 : n.type == CUDNN_DATA_FLOAT ? 4 : 2;
	n.gates = cell == CUDNN_LSTM ? 4 : cell == CUDNN_GRU ? 3 : 1;
	n.directions = direction == CUDNN_BIDIRECTIONAL ? 2 : 1;
	n.layers *= n.directions;
	n.has_biases = biases != CUDNN_RNN_NO_BIAS;
	return n;
}

struct matrix { int rows, columns; };

static struct matrix matrix_of(const struct network *n, int layer, int index) {
	int inputs = layer < n->directions ? n->inputs : n->outputs * n->directions;
	if (index < n->gates) return (struct matrix){n->hidden, inputs};
	if (index < 2 * n->gates) return (struct matrix){n->hidden, n->outputs};
	return (struct matrix){n->outputs < n->hidden ? n->outputs : 0, n->hidden};
}

static size_t matrix_offset(const struct network *n, int layer, int index) {
	size_t elements = 0;
	int each_layer = 2 * n->gates + 1;
	for (int before = 0; before < layer * each_layer + index; before++) {
		struct matrix m = matrix_of(n, before / each_layer, before % each_layer);
		elements += (size_t)m.rows * m.columns;
	}
	return elements * n->element_bytes;
}

static size_t bias_offset(const struct network *n, int layer, int index) {
	size_t before = n->has_biases ? layer * 2 * n->gates + index : 0;
	return matrix_offset(n, n->layers, 0) + before * n->hidden * n->element_bytes;
}

static cudnnStatus_t describe_matrix(tensor t, const struct network *n, struct matrix m) {
	int sizes[] = {1, m.rows, m.columns}, strides[] = {m.rows * m.columns, m.columns, 1};
	return t ? CUDNN(cudnnSetTensorNdDescriptor)(t, n->type, 3, sizes, strides) : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetRNNWeightSpaceSize(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn, size_t *size) {
	struct network n = read_network(rnn);
	*size = bias_offset(&n, n.layers, 0);
	return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetRNNWeightParams(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn, int32_t layer, size_t size,
		const void *weights, int32_t index, tensor matrix, void **matrix_address, tensor bias, void **bias_address) {
	struct network n = read_network(rnn);
	if (matrix_address) *matrix_address = (char *)weights + matrix_offset(&n, layer, index);
	if (bias_address) *bias_address = (char *)weights + bias_offset(&n, layer, index);
	cudnnStatus_t status = describe_matrix(matrix, &n, matrix_of(&n, layer, index));
	return status ? status : describe_matrix(bias, &n, (struct matrix){n.hidden, 1});
}
