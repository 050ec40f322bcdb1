// Package cudnn asks NVIDIA's cuDNN library for convolution plans, through its
// backend API. It loads the library at run time, which needs Linux and cgo,
// and it knows nothing of PyTorch.
//
// cuDNN 9.8 and later plan for a GPU that is only described to them:
// call [LoadDriverStub], [Load], [Library.Describe] and [Device.Plans].
//
// cuDNN can abort or crash the process that calls it, and a process can hold
// only one version. Package bench runs it in worker processes; prefer that.
// Nothing here is safe for concurrent use.
package cudnn
