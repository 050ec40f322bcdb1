"""What the guard knows of PyTorch. It is generated from internal/torch: go test ./python -run Releases -update"""

from typing import NamedTuple, Tuple

MAX_ELEMENTS = 2147483647
MAX_COLUMN_BYTES = 1073741824
SLABS_IN_LIMIT = 8


class Rules(NamedTuple):
    """They hold from one release until the next row's."""

    since: Tuple[int, int, int]
    legacy_api: bool
    deterministic_dilation: bool
    half_3d: range  # The values of torch.backends.cudnn.version() under which it is kept from cuDNN.


RELEASES = (
    Rules((1, 13, 0), legacy_api=True, deterministic_dilation=True, half_3d=range(0, 0)),
    Rules((2, 0, 0), legacy_api=False, deterministic_dilation=True, half_3d=range(0, 0)),
    Rules((2, 8, 0), legacy_api=False, deterministic_dilation=False, half_3d=range(0, 0)),
    Rules((2, 9, 0), legacy_api=False, deterministic_dilation=False, half_3d=range(0, 9999999)),
    Rules((2, 9, 1), legacy_api=False, deterministic_dilation=False, half_3d=range(90800, 91500)),
    Rules((2, 10, 0), legacy_api=False, deterministic_dilation=False, half_3d=range(0, 0)),
)
