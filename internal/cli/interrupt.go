package cli

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/internal/output"
)

// stopsItself is set once the command has asked to handle the first Ctrl-C or SIGTERM.
var stopsItself atomic.Bool

// interruptible returns a context that Ctrl-C or SIGTERM cancels, so that a command can stop its children and
// close its files. A second signal kills. Work that takes no context, such as reading, goes in [input.Await].
func interruptible(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	stopsItself.Store(true)
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// tidyBeforeSignalsKill removes half-written files before a signal ends the program, until release is called.
func tidyBeforeSignalsKill() (release func()) {
	signals := make(chan os.Signal, 2)
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) { // As under nohup.
			signal.Notify(signals, s)
		}
	}
	go func() {
		for s := range signals {
			if s != syscall.SIGHUP && stopsItself.Swap(false) {
				continue
			}
			output.Abandon()
			signal.Reset(s)
			_ = syscall.Kill(os.Getpid(), s.(syscall.Signal)) // A shell ends its loop only for a death by the signal.
		}
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
	}
}
