"""Make a real cuDNN log its convolution calls with no GPU: cudnn_calls.py LIBRARY [CARD_JSON]

cuDNN logs a call's arguments before it looks at the handle, so with none it logs, refuses and runs nothing.
With a card's description it also builds a plan, and is asked to run it twice.
"""

import ctypes
import sys
from ctypes import byref, c_char, c_float, c_int, c_int64, c_size_t, c_void_p

cudnn = ctypes.CDLL(sys.argv[1])
FLOAT, HALF, INT8, NHWC, CROSS_CORRELATION, FMA_MATH = 0, 2, 3, 1, 1, 3


def create(kind):
    descriptor = c_void_p()
    assert getattr(cudnn, f"cudnnCreate{kind}Descriptor")(byref(descriptor)) == 0
    return descriptor


def ints(*values):
    return (c_int * len(values))(*values)


def describe_for_legacy(dtype):
    x, y, w, conv = create("Tensor"), create("Tensor"), create("Filter"), create("Convolution")
    cudnn.cudnnSetTensor4dDescriptor(x, NHWC, dtype, 8, 16, 32, 48)
    cudnn.cudnnSetTensor4dDescriptor(y, NHWC, dtype, 8, 32, 16, 23)
    cudnn.cudnnSetFilterNdDescriptor(w, dtype, NHWC, 4, ints(32, 4, 3, 3))
    cudnn.cudnnSetConvolutionNdDescriptor(conv, 2, ints(1, 0), ints(2, 2), ints(1, 1), CROSS_CORRELATION, FLOAT)
    cudnn.cudnnSetConvolutionGroupCount(conv, 4)
    return x, y, w, conv


def call_legacy():
    one, zero, room = byref(c_float(1)), byref(c_float(0)), c_size_t(4096)
    x, y, w, conv = describe_for_legacy(HALF)
    for algorithm in (0, 1):
        cudnn.cudnnConvolutionForward(None, one, x, None, w, None, conv, algorithm, None, room, zero, y, None)
    cudnn.cudnnConvolutionBackwardData(None, one, w, None, y, None, conv, 2, None, room, zero, x, None)
    cudnn.cudnnConvolutionBackwardFilter(None, one, x, None, y, None, conv, 3, None, room, zero, w, None)
    for dtype in (FLOAT, INT8):
        x, y, w, conv = describe_for_legacy(dtype)
        cudnn.cudnnSetConvolutionMathType(conv, FMA_MATH)
        cudnn.cudnnConvolutionBiasActivationForward(
            None, one, x, None, w, None, conv, 1, None, room, zero, y, None, y, None, None, y, None
        )


# The types of the backend API's attributes, each with its element.
DATA, BOOL, INT64, MODE, HEURISTIC = (1, c_int), (2, c_int), (3, c_int64), (7, c_int), (8, c_int)
POINTWISE, DESCRIPTOR, TEXT = (14, c_int), (15, c_void_p), (24, c_char)


def backend(kind, *attributes, finalize=True):
    descriptor = c_void_p()
    assert cudnn.cudnnBackendCreateDescriptor(kind, byref(descriptor)) == 0
    for name, (code, element), values in attributes:
        array = (element * len(values))(*values)
        assert cudnn.cudnnBackendSetAttribute(descriptor, name, code, c_int64(len(values)), array) == 0, name
    if finalize:
        cudnn.cudnnBackendFinalize(descriptor)
    return descriptor


def tensor(uid, n, c, size, is_virtual=False):
    dims, strides = [n, c, size, size], [c * size * size, size * size, size, 1]
    return backend(
        17, (901, DATA, [HALF]), (902, INT64, dims), (903, INT64, strides), (906, INT64, [uid]), (900, INT64, [16]),
        (907, BOOL, [is_virtual]),
    )  # fmt: skip


def forward(y, pad_before):
    conv = backend(
        1, (100, DATA, [FLOAT]), (101, MODE, [CROSS_CORRELATION]), (106, INT64, [2]), (102, INT64, [1, 1]),
        (103, INT64, [1, 1]), (105, INT64, [pad_before] * 2), (104, INT64, [1, 1]),
    )  # fmt: skip
    x, w = tensor(1, 2, 8, 10), tensor(2, 16, 8, 3)
    return backend(
        10, (702, DESCRIPTOR, [conv]), (703, DESCRIPTOR, [w]), (704, DESCRIPTOR, [x]), (705, DESCRIPTOR, [y])
    )


def call_backend(card_json):
    between = tensor(3, 2, 16, 9, is_virtual=True)
    relu = backend(0, (0, POINTWISE, [100]), (1, DATA, [FLOAT]))
    after = backend(
        13, (750, DESCRIPTOR, [relu]), (751, DESCRIPTOR, [between]), (753, DESCRIPTOR, [tensor(4, 2, 16, 9)])
    )
    backend(15, (801, DESCRIPTOR, [forward(between, pad_before=0), after]))
    graph = backend(15, (801, DESCRIPTOR, [forward(tensor(3, 2, 16, 10), pad_before=1)]))
    if not card_json:
        return
    card = backend(38, (2702, TEXT, card_json.encode()))
    heuristic = backend(4, (200, HEURISTIC, [3]), (201, DESCRIPTOR, [graph]), (204, DESCRIPTOR, [card]))
    config, count = backend(3, finalize=False), c_int64()
    assert cudnn.cudnnBackendGetAttribute(heuristic, 202, DESCRIPTOR[0], c_int64(1), byref(count), byref(config)) == 0
    plan = backend(5, (401, DESCRIPTOR, [config]), (407, DESCRIPTOR, [card]))
    for _ in range(2):
        cudnn.cudnnBackendExecute(None, plan, backend(16))


call_legacy()
call_backend("".join(sys.argv[2:]))
