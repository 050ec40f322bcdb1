package engine

import (
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/results"
)

// rulesFor returns where PyTorch's rules apply for a resolved target, on a device
// of that compute capability and that many multiprocessors, whose CUDA context takes contextBytes.
func rulesFor(t results.Target, deviceVer, sms int, contextBytes int64) (torch.Env, error) {
	release, err := torch.Lookup(t.Torch)
	if err != nil {
		return torch.Env{}, err
	}
	env := torch.Env{Release: release, CuDNN: t.CuDNN, DeviceVer: deviceVer, SMs: sms, Total: t.CapacityBytes,
		Capacity: max(t.CapacityBytes-contextBytes, 0)}
	env.Allocator = t.Allocator
	env.CuDNNOff = t.CuDNN == targets.Off
	if t.WorkspaceLimit != "" {
		limit, err := t.WorkspaceLimit.Int64()
		if err != nil {
			return torch.Env{}, err
		}
		env.WorkspaceLimit = &limit
	}
	return env, nil
}
