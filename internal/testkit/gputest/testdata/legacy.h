// The fake cuDNN's legacy queries and calls. They read the real library's descriptors.
// Each pass ranks algorithms 1, 0 (not deterministic for a gradient), FFT and an unsupported one. Algorithm N asks for N MiB.

#define COUNTED(kind) \
	cudnnStatus_t cudnnCreate##kind##Descriptor(cudnn##kind##Descriptor_t *d) { return fake_descriptors++, REAL(cudnnCreate##kind##Descriptor)(d); } \
	cudnnStatus_t cudnnDestroy##kind##Descriptor(cudnn##kind##Descriptor_t d) { return fake_descriptors--, REAL(cudnnDestroy##kind##Descriptor)(d); }
COUNTED(Tensor) COUNTED(Filter) COUNTED(Convolution)

#define DESCRIPTORS cudnnTensorDescriptor_t xd, cudnnFilterDescriptor_t wd, cudnnTensorDescriptor_t yd, cudnnConvolutionDescriptor_t cd

static problem read_problem(DESCRIPTORS, int result, cudnnMathType_t *math) {
	problem p = {.result = result};
	int dims[3][5], strides[3][5], padding[3], stride[3], dilation[3], expected[5], rank, spatial, groups;
	cudnnDataType_t type, compute;
	cudnnTensorFormat_t format;
	cudnnConvolutionMode_t mode;
	if (!REQUIRE(!cudnnGetTensorNdDescriptor(xd, 5, &type, &rank, dims[X], strides[X]) && !cudnnGetTensorNdDescriptor(yd, 5, &type, &rank, dims[Y], strides[Y]) &&
		!cudnnGetFilterNdDescriptor(wd, 5, &type, &format, &rank, dims[W]) && !cudnnGetConvolutionMathType(cd, math) && !cudnnGetConvolutionGroupCount(cd, &groups) &&
		!cudnnGetConvolutionNdDescriptor(cd, 3, &spatial, padding, stride, dilation, &mode, &compute) && !cudnnGetConvolutionNdForwardOutputDim(cd, xd, wd, rank, expected))) abort();
	(void)REQUIRE(!memcmp(expected, dims[Y], rank * sizeof(int)) && groups * dims[W][1] == dims[X][1] && mode == CUDNN_CROSS_CORRELATION);
	(void)REQUIRE(compute == (type == CUDNN_DATA_DOUBLE ? type : CUDNN_DATA_FLOAT));
	int step = format == CUDNN_TENSOR_NHWC ? dims[W][1] : 1;
	for (int axis = rank - 1; axis >= 2; step *= dims[W][axis--]) strides[W][axis] = step;
	strides[W][1] = format == CUDNN_TENSOR_NHWC ? 1 : step, strides[W][0] = format == CUDNN_TENSOR_NHWC ? step : step * dims[W][1];
	for (int i = 0; i < 3; i++) {
		p.t[i].rank = rank, p.t[i].type = type, p.padding[i] = padding[i], p.stride[i] = stride[i], p.dilation[i] = dilation[i];
		for (int axis = 0; axis < rank; axis++) p.t[i].dims[axis] = dims[i][axis], p.t[i].strides[axis] = strides[i][axis];
	}
	return p;
}

#define RANK(result, fft) { \
	LIVE(handle); \
	cudnnMathType_t math; \
	read_problem(xd, wd, yd, cd, result, &math); \
	int order[] = {1, 0, fft, 5}; \
	for (*n = 0; *n < 4 && REQUIRE(*n < room); ++*n) \
		list[*n] = (__typeof__(*list)){order[*n], *n == 3 ? CUDNN_STATUS_NOT_SUPPORTED : 0, -1, order[*n] << 20, \
			*n == 1 && result != Y ? CUDNN_NON_DETERMINISTIC : CUDNN_DETERMINISTIC, \
			*n == 2 ? CUDNN_FMA_MATH : *n && math != CUDNN_FMA_MATH ? CUDNN_DEFAULT_MATH : math}; \
	return 0; \
}

typedef cudnnTensorDescriptor_t T;
typedef cudnnFilterDescriptor_t F;
typedef cudnnConvolutionDescriptor_t C;

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(cudnnHandle_t handle, T xd, F wd, C cd, T yd, int room, int *n, cudnnConvolutionFwdAlgoPerf_t *list)
	RANK(Y, CUDNN_CONVOLUTION_FWD_ALGO_FFT)
cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(cudnnHandle_t handle, F wd, T yd, C cd, T xd, int room, int *n, cudnnConvolutionBwdDataAlgoPerf_t *list)
	RANK(X, CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT)
cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(cudnnHandle_t handle, T xd, T yd, C cd, F wd, int room, int *n, cudnnConvolutionBwdFilterAlgoPerf_t *list)
	RANK(W, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT)

#define CALL(result) { \
	LIVE(handle); \
	cudnnMathType_t math; \
	problem p = read_problem(xd, wd, yd, cd, result, &math); \
	tensor scale = {.type = p.t[X].type == CUDNN_DATA_DOUBLE ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT}; \
	p.engine = algorithm, p.workspace = algorithm << 20; \
	(void)REQUIRE(load(&scale, alpha, 0) == 1 && load(&scale, beta, 0) == 0 && size == p.workspace); \
	(void)REQUIRE((math == CUDNN_TENSOR_OP_MATH) == (algorithm == 1 && size_of(&p.t[X]) == 2) && (algorithm < 2 || math == CUDNN_FMA_MATH)); \
	return run(&p, (void *[]){(void *)x, (void *)w, (void *)y}, workspace); \
}

#define REST void *workspace, size_t size, const void *beta
cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void *alpha, T xd, const void *x, F wd, const void *w, C cd, cudnnConvolutionFwdAlgo_t algorithm, REST, T yd, void *y)
	CALL(Y)
cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void *alpha, F wd, const void *w, T yd, const void *y, C cd, cudnnConvolutionBwdDataAlgo_t algorithm, REST, T xd, void *x)
	CALL(X)
cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void *alpha, T xd, const void *x, T yd, const void *y, C cd, cudnnConvolutionBwdFilterAlgo_t algorithm, REST, F wd, void *w)
	CALL(W)
