package repro

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/convcliff/convcliff/internal/engine"
)

// cudnnLog plans each case that goes to cuDNN again, and returns what cuDNN logged, or nil if none does.
func cudnnLog(ctx context.Context, options engine.Options, cases []*reportCase) ([]byte, error) {
	dir, err := os.MkdirTemp("", "convcliff-log-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	var log []byte
	for i, x := range cases {
		if len(x.steps) == 0 || x.target.Library == "" {
			continue
		}
		options.Jobs, options.Log, options.CuDNNLog = 1, nil, filepath.Join(dir, fmt.Sprint(i))
		text, err := logOf(ctx, options, x)
		if err != nil {
			return nil, fmt.Errorf("get cuDNN's log: %w", err)
		}
		log = fmt.Appendf(log, "==== %s: %v; planned with no GPU by cuDNN %s ====\n%s\n",
			x.name, x.record.Case, x.target.Env.CuDNNLoaded, anonymous(string(text)))
	}
	return log, nil
}

// logOf leaves out what a worker logs while it starts.
func logOf(ctx context.Context, options engine.Options, x *reportCase) ([]byte, error) {
	e := engine.New(options)
	defer e.Close()
	if _, err := e.Open(ctx, x.spec); err != nil {
		return nil, err
	}
	start, err := os.ReadFile(options.CuDNNLog)
	if err != nil {
		return nil, err
	}
	if _, err := e.Run(ctx, x.record.Case, x.spec); err != nil {
		return nil, err
	}
	whole, err := os.ReadFile(options.CuDNNLog)
	return bytes.TrimPrefix(whole, start), err
}
