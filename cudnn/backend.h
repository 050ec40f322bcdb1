// Our own declarations of the cuDNN functions that we call. The ABI test defines
// DNN_REAL_TYPES, and so compares each signature whole with NVIDIA's headers.
#ifndef CONVCLIFF_CUDNN_BACKEND_H
#define CONVCLIFF_CUDNN_BACKEND_H

#include <stddef.h>
#include <stdint.h>

// X(ours, NVIDIA's). Enumerations are ints. Opaque pointers are integers, which Go does not follow.
#define DNN_ENUMS(X) \
	X(dnn_status, cudnnStatus_t) X(dnn_kind, cudnnBackendDescriptorType_t) \
	X(dnn_attribute, cudnnBackendAttributeName_t) X(dnn_value_type, cudnnBackendAttributeType_t) \
	X(dnn_data, cudnnDataType_t) X(dnn_format, cudnnTensorFormat_t) X(dnn_mode, cudnnConvolutionMode_t) \
	X(dnn_math, cudnnMathType_t) X(dnn_forward_algorithm, cudnnConvolutionFwdAlgo_t) \
	X(dnn_data_algorithm, cudnnConvolutionBwdDataAlgo_t) X(dnn_filter_algorithm, cudnnConvolutionBwdFilterAlgo_t)
#define DNN_POINTERS(X) \
	X(dnn_handle, cudnnHandle_t) X(dnn_stream, cudaStream_t) X(dnn_descriptor, cudnnBackendDescriptor_t) \
	X(dnn_tensor, cudnnTensorDescriptor_t) X(dnn_filter, cudnnFilterDescriptor_t) \
	X(dnn_convolution, cudnnConvolutionDescriptor_t) X(dnn_in, const void *) X(dnn_out, void *)
#define DNN_RANKINGS(X) \
	X(dnn_forward_ranking, cudnnConvolutionFwdAlgoPerf_t) X(dnn_data_ranking, cudnnConvolutionBwdDataAlgoPerf_t) \
	X(dnn_filter_ranking, cudnnConvolutionBwdFilterAlgoPerf_t)

typedef struct { int algo, status; float time; size_t memory; int determinism, mathType, reserved[3]; } dnn_ranking;

#ifndef DNN_REAL_TYPES
#define DNN_INT(ours, theirs) typedef int ours;
#define DNN_UINTPTR(ours, theirs) typedef uintptr_t ours;
#define DNN_RANKING(ours, theirs) typedef dnn_ranking ours;
DNN_ENUMS(DNN_INT)
DNN_POINTERS(DNN_UINTPTR)
DNN_RANKINGS(DNN_RANKING)
#endif

typedef size_t (*cudnnGetVersion_fn)(void);
typedef size_t (*cudnnGetCudartVersion_fn)(void);
typedef const char *(*cudnnGetErrorString_fn)(dnn_status);
#if !defined(CUDNN_MAJOR) || CUDNN_MAJOR >= 9
typedef void (*cudnnGetLastErrorString_fn)(char *, size_t);
#endif
typedef dnn_status (*cudnnBackendCreateDescriptor_fn)(dnn_kind, dnn_descriptor *);
typedef dnn_status (*cudnnBackendDestroyDescriptor_fn)(dnn_descriptor);
typedef dnn_status (*cudnnBackendFinalize_fn)(dnn_descriptor);
typedef dnn_status (*cudnnBackendSetAttribute_fn)(dnn_descriptor, dnn_attribute, dnn_value_type, int64_t, const void *);
typedef dnn_status (*cudnnBackendGetAttribute_fn)(dnn_descriptor, dnn_attribute, dnn_value_type, int64_t, int64_t *, void *);

// X(name, parameters, arguments): what only a GPU calls. Each returns a status.
#define DNN_LIVE_FUNCTIONS(X) \
	X(cudnnCreate, (dnn_handle *h), (h)) \
	X(cudnnDestroy, (dnn_handle h), (h)) \
	X(cudnnSetStream, (dnn_handle h, dnn_stream s), (h, s)) \
	X(cudnnBackendExecute, (dnn_handle h, dnn_descriptor plan, dnn_descriptor pack), (h, plan, pack)) \
	X(cudnnCreateTensorDescriptor, (dnn_tensor *d), (d)) \
	X(cudnnCreateFilterDescriptor, (dnn_filter *d), (d)) \
	X(cudnnCreateConvolutionDescriptor, (dnn_convolution *d), (d)) \
	X(cudnnDestroyTensorDescriptor, (dnn_tensor d), (d)) \
	X(cudnnDestroyFilterDescriptor, (dnn_filter d), (d)) \
	X(cudnnDestroyConvolutionDescriptor, (dnn_convolution d), (d)) \
	X(cudnnSetTensorNdDescriptor, (dnn_tensor d, dnn_data t, int n, const int *dims, const int *strides), (d, t, n, dims, strides)) \
	X(cudnnSetFilterNdDescriptor, (dnn_filter d, dnn_data t, dnn_format f, int n, const int *dims), (d, t, f, n, dims)) \
	X(cudnnSetConvolutionNdDescriptor, \
		(dnn_convolution d, int n, const int *padding, const int *stride, const int *dilation, dnn_mode m, dnn_data t), \
		(d, n, padding, stride, dilation, m, t)) \
	X(cudnnSetConvolutionGroupCount, (dnn_convolution d, int groups), (d, groups)) \
	X(cudnnSetConvolutionMathType, (dnn_convolution d, dnn_math m), (d, m)) \
	X(cudnnGetConvolutionForwardAlgorithm_v7, \
		(dnn_handle h, dnn_tensor x, dnn_filter w, dnn_convolution c, dnn_tensor y, int room, int *n, dnn_forward_ranking *r), \
		(h, x, w, c, y, room, n, r)) \
	X(cudnnGetConvolutionBackwardDataAlgorithm_v7, \
		(dnn_handle h, dnn_filter w, dnn_tensor y, dnn_convolution c, dnn_tensor x, int room, int *n, dnn_data_ranking *r), \
		(h, w, y, c, x, room, n, r)) \
	X(cudnnGetConvolutionBackwardFilterAlgorithm_v7, \
		(dnn_handle h, dnn_tensor x, dnn_tensor y, dnn_convolution c, dnn_filter w, int room, int *n, dnn_filter_ranking *r), \
		(h, x, y, c, w, room, n, r)) \
	X(cudnnConvolutionForward, \
		(dnn_handle h, const void *alpha, dnn_tensor xd, dnn_in x, dnn_filter wd, dnn_in w, dnn_convolution c, \
			dnn_forward_algorithm a, dnn_out scratch, size_t size, const void *beta, dnn_tensor yd, dnn_out y), \
		(h, alpha, xd, x, wd, w, c, a, scratch, size, beta, yd, y)) \
	X(cudnnConvolutionBackwardData, \
		(dnn_handle h, const void *alpha, dnn_filter wd, dnn_in w, dnn_tensor yd, dnn_in y, dnn_convolution c, \
			dnn_data_algorithm a, dnn_out scratch, size_t size, const void *beta, dnn_tensor xd, dnn_out x), \
		(h, alpha, wd, w, yd, y, c, a, scratch, size, beta, xd, x)) \
	X(cudnnConvolutionBackwardFilter, \
		(dnn_handle h, const void *alpha, dnn_tensor xd, dnn_in x, dnn_tensor yd, dnn_in y, dnn_convolution c, \
			dnn_filter_algorithm a, dnn_out scratch, size_t size, const void *beta, dnn_filter wd, dnn_out w), \
		(h, alpha, xd, x, yd, y, c, a, scratch, size, beta, wd, w))

#endif
