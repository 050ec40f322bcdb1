package results

import (
	"bytes"

	"github.com/go-json-experiment/json"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/convcliff/convcliff/conv"
)

// An outliner decodes records without their lists of buffers, plans and kernels, which a table does
// not keep. It also reuses the target and the environment, which nearly every record repeats.
type outliner struct {
	outline
	// The texts of the target and the environment that Record has.
	targetText, envText []byte
	target              Target
	env                 Env
}

// An outline's own fields hide those of the record.
type outline struct {
	Record
	TargetText  jsontext.Value `json:"target"`
	EnvText     jsontext.Value `json:"env"`
	Allocations jsontext.Value `json:"allocations"`
	Plans       jsontext.Value `json:"plans"`
	Kernels     jsontext.Value `json:"kernels"`
}

// decode returns an outline that holds until the next call. It returns nil for anything but a sound
// record in the plain form, and leaves that to the full decoder.
func (o *outliner) decode(text []byte) *Record {
	o.outline = outline{
		Record:     Record{Case: conv.Default()},
		TargetText: o.TargetText[:0], EnvText: o.EnvText[:0], Allocations: o.Allocations[:0], Plans: o.Plans[:0],
	}
	if json.Unmarshal(text, &o.outline, plainJSON) != nil || o.Format != Format ||
		bytes.IndexByte(o.Allocations, '-') >= 0 {
		return nil
	}
	if !bytes.Equal(o.TargetText, o.targetText) || !bytes.Equal(o.EnvText, o.envText) {
		o.target, o.env, o.targetText = Target{}, Env{}, o.targetText[:0]
		if json.Unmarshal(o.TargetText, &o.target, looseJSON) != nil || json.Unmarshal(o.EnvText, &o.env, looseJSON) != nil {
			return nil
		}
		o.targetText, o.envText = append(o.targetText, o.TargetText...), append(o.envText[:0], o.EnvText...)
	}
	r := &o.Record
	r.Target, r.Env, r.Case = o.target, o.env, r.Case.Normalize()
	if len(o.TargetText) == 0 || r.check() != nil {
		return nil
	}
	return r
}
