// Package cudnn asks NVIDIA's cuDNN library for convolution plans, and runs
// them. It loads the library at run time, which needs Linux and cgo,
// and it knows nothing of PyTorch.
//
// cuDNN 9.8 and later plan for a GPU that is only described to them:
// call [LoadDriverStub], [Load], [Library.Describe] and [Device.Plans].
//
// On a GPU, call [Load], [Library.Open], [Device.Plans] or [Device.Algorithms],
// [Device.Prepare] and [Kernel.Run]. The caller brings the CUDA context, the
// stream and the memory. This path has not run on hardware.
//
// cuDNN can abort or crash the process that calls it, and a process can hold
// only one version. Package bench runs it in worker processes; prefer that.
// Nothing here is safe for concurrent use.
package cudnn
