package torch

import (
	"slices"

	"github.com/convcliff/convcliff/conv"
)

// An erratum is a cuDNN engine that PyTorch passes over.
type erratum struct {
	pass      conv.Pass // as cuDNN sees it
	engine    int64
	cudnn     span // of the cuDNN built against, not the one loaded
	only3D    bool
	deviceVer int // 0 for any
}

var (
	errataOf210 = []erratum{
		{pass: conv.Forward, engine: 23, cudnn: span{cudnn980, cudnn9150}, only3D: true},
		{pass: conv.DataGrad, engine: 23, cudnn: span{0, noEnd}, only3D: true},
	}
	errataOf214 = []erratum{
		{pass: conv.Forward, engine: 5, cudnn: span{9_023_001, 9_024_000}},
		{pass: conv.Forward, engine: 58, cudnn: span{9_023_000, noEnd}, deviceVer: 1200},
		{pass: conv.DataGrad, engine: 63, cudnn: span{9_023_000, noEnd}, deviceVer: 1200},
		// This is the number that PyTorch lists, although the weight gradient's 1x1 engine is 62.
		{pass: conv.WeightGrad, engine: 63, cudnn: span{9_023_000, noEnd}, deviceVer: 1200},
	}
)

func (e *Env) isErratum(p *conv.Problem, engine int64) bool {
	return slices.ContainsFunc(e.Release.rules.errata, func(row erratum) bool {
		return row.engine == engine && row.pass == p.Pass && row.cudnn.has(e.Release.builtAgainst()) &&
			(!row.only3D || p.Dims == 3) && (row.deviceVer == 0 || row.deviceVer == e.DeviceVer)
	})
}
