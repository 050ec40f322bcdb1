// Asks a CPU build of libtorch which back end it would pick on a GPU.
//
// Arguments: the cuDNN built against, the cuDNN loaded, the compute capability.
// Each line of standard input is a case, as regenerate.py writes it, and gets
// one letter on standard output.
#include <ATen/Context.h>
#include <ATen/core/Tensor.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/native/ConvUtils.h>
#include <torch/library.h>

#include <iostream>
#include <string>
#include <vector>

static long built, loaded, capability;

// The selector learns of the GPU and of cuDNN only through these hooks. None
// says "override", since no release has them all.
namespace at {
struct CUDAHooks : CUDAHooksInterface {
  explicit CUDAHooks(CUDAHooksArgs) {}
  long versionCuDNN() const { return built; }
  long versionRuntimeCuDNN() const { return loaded; }
  bool compiledWithCuDNN() const { return true; }
  bool supportsBFloat16ConvolutionWithCuDNNv8() const { return capability >= 800; }
  bool supportsDepthwiseConvolutionWithCuDNN() const { return capability >= 700; }
  bool supportsDilatedConvolutionWithCuDNN() const { return true; }
};
REGISTER_CUDA_HOOKS(CUDAHooks);
}  // namespace at

using Numbers = std::vector<int64_t>;

static Numbers read(int count) {
  Numbers numbers(count);
  for (auto& n : numbers) std::cin >> n;
  return numbers;
}

// A CUDA tensor with no memory.
static at::Tensor makeTensor(const Numbers& sizes, const Numbers& strides, at::ScalarType type) {
  at::DataPtr nowhere(nullptr, at::Device(at::kCUDA, 0));
  auto impl = c10::make_intrusive<c10::TensorImpl>(
      c10::Storage(c10::Storage::use_byte_size_t(), 0, std::move(nowhere)),
      c10::DispatchKeySet(c10::DispatchKey::CUDA), c10::scalarTypeToTypeMeta(type));
  impl->set_sizes_and_strides(at::IntArrayRef(sizes), at::IntArrayRef(strides));
  return at::Tensor(std::move(impl));
}

static at::Tensor readTensor(int rank, at::ScalarType type) {
  Numbers sizes = read(rank);
  return makeTensor(sizes, read(rank), type);
}

// The selector views a 1d problem as 2d, for which a CPU build has no CUDA kernel.
static void asStrided(const c10::OperatorHandle&, torch::jit::Stack* stack) {
  auto arguments = torch::jit::pop(*stack, 4);
  stack->emplace_back(makeTensor(arguments[1].toIntVector(), arguments[2].toIntVector(), arguments[0].toTensor().scalar_type()));
}
TORCH_LIBRARY_IMPL(aten, CUDA, m) { m.impl("as_strided", torch::CppFunction::makeFromBoxedFunction<&asStrided>()); }

// From 2.0, the selector's arguments became symbolic integers, a few at a time.
struct Argument {
  Numbers numbers;
  operator at::IntArrayRef() const { return numbers; }
  operator c10::SymIntArrayRef() const {
    return {reinterpret_cast<const c10::SymInt*>(numbers.data()), numbers.size()};
  }
};

static char letter(at::native::ConvBackend backend) {
  using B = at::native::ConvBackend;
  switch (backend) {
    case B::Cudnn: case B::CudnnTranspose: return '.';
    case B::CudaDepthwise2d: case B::CudaDepthwise3d: return 'w';
    case B::Slow2d: return 's';
    case B::SlowDilated2d: case B::SlowDilated3d: return 'd';
    case B::SlowTranspose2d: case B::SlowTranspose3d: return 't';
    default: return '?';
  }
}

int main(int, char** argv) {
  built = std::stol(argv[1]), loaded = std::stol(argv[2]), capability = std::stol(argv[3]);
  std::string dtype;
  int dims;
  int64_t groups;
  bool transposed, deterministic;
  while (std::cin >> dtype >> dims >> groups >> transposed >> deterministic) {
    auto type = dtype == "fp16" ? at::kHalf : dtype == "bf16" ? at::kBFloat16 : dtype == "fp32" ? at::kFloat : at::kDouble;
    at::Tensor input = readTensor(dims + 2, type), weight = readTensor(dims + 2, type);
    Argument stride{read(dims)}, padding{read(dims)}, dilation{read(dims)}, outputPadding{read(dims)};
    at::globalContext().setDeterministicCuDNN(deterministic);
    std::cout << letter(at::native::select_conv_backend(
        input, weight, {}, stride, padding, dilation, transposed, outputPadding, groups
#if MAJOR >= 2
        , {}
#endif
        ));
  }
}
