// cuBLAS and cuFFT, which cannot start without a GPU. PyTorch gives cuBLAS its workspace itself.
#include "standin.h"

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle) { *handle = new_handle(); return CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t *mode) { *mode = 0; return CUBLAS_STATUS_SUCCESS; }

cublasStatus_t cublasGetPointerMode_v2(cublasHandle_t handle, cublasPointerMode_t *mode) {
	*mode = 0;
	return CUBLAS_STATUS_SUCCESS;
}

SUCCEEDS(cublasDestroy_v2) SUCCEEDS(cublasSetMathMode) SUCCEEDS(cublasSetPointerMode_v2) SUCCEEDS(cublasSetStream_v2)
SUCCEEDS(cublasSetWorkspace_v2) SUCCEEDS(cublasSetSmCountTarget)
SUCCEEDS(cublasGemmEx) SUCCEEDS(cublasGemmBatchedEx) SUCCEEDS(cublasGemmStridedBatchedEx) SUCCEEDS(cublasSgemmEx)
SUCCEEDS(cublasDotEx) SUCCEEDS(cublasSdot_v2) SUCCEEDS(cublasDdot_v2)
SUCCEEDS(cublasCdotc_v2) SUCCEEDS(cublasCdotu_v2) SUCCEEDS(cublasZdotc_v2) SUCCEEDS(cublasZdotu_v2)

#define EACH_TYPE(name) \
	SUCCEEDS(cublasS##name) SUCCEEDS(cublasD##name) SUCCEEDS(cublasC##name) SUCCEEDS(cublasZ##name)
EACH_TYPE(gemm_v2) EACH_TYPE(gemmBatched) EACH_TYPE(gemmStridedBatched) EACH_TYPE(gemv_v2)
EACH_TYPE(trsm_v2) EACH_TYPE(trsmBatched) EACH_TYPE(getrfBatched) EACH_TYPE(getrsBatched)
EACH_TYPE(geqrfBatched) EACH_TYPE(gelsBatched)

SUCCEEDS(cufftDestroy) SUCCEEDS(cufftSetAutoAllocation) SUCCEEDS(cufftSetStream) SUCCEEDS(cufftSetWorkArea)
SUCCEEDS(cufftXtExec)
cufftResult cufftCreate(cufftHandle *plan) { *plan = 1; return CUFFT_SUCCESS; }

cufftResult cufftXtMakePlanMany(cufftHandle plan, int rank, long long *sizes, long long *input_sizes,
		long long input_stride, long long input_distance, cudaDataType input_type, long long *output_sizes,
		long long output_stride, long long output_distance, cudaDataType output_type, long long batch,
		size_t *workspace, cudaDataType type) {
	*workspace = 0;
	TELL_UNKNOWN("fft");
	return CUFFT_SUCCESS;
}
