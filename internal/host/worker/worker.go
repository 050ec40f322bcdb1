// Package worker runs code that may crash or hang in a child process: the same
// executable, started again in a role. Messages are gob values on two pipes of
// their own, since libraries write to standard output.
//
// A worker ends when its parent does, however that ends.
package worker

import (
	"bufio"
	"encoding/gob"
	"os"
	"os/signal"
	"syscall"
)

const roleVariable = "CONVCLIFF_WORKER"

// HasRole reports whether this process was started in a role.
func HasRole(role string) bool { return os.Getenv(roleVariable) == role }

// Serve does nothing, unless this process was started in the role. Then it
// calls handle for each request, and never returns. Call it from an init
// function, so that any program that imports the package can be its own worker.
// All calls of handle are on the process's main thread.
func Serve[Request, Reply any](role string, handle func(request Request, reply func(Reply))) {
	if !HasRole(role) {
		return
	}
	// The parent decides when to stop. Slurm signals every process of a job, and that is no crash.
	signal.Ignore(os.Interrupt, syscall.SIGTERM)
	requests := make(chan Request, 16)
	go func() {
		decoder := gob.NewDecoder(bufio.NewReaderSize(os.NewFile(3, "requests"), 1<<16))
		for {
			var request Request
			if decoder.Decode(&request) != nil {
				os.Exit(0) // The parent is gone. This ends a hung call too.
			}
			requests <- request
		}
	}()
	encoder := gob.NewEncoder(os.NewFile(4, "replies"))
	for request := range requests {
		handle(request, func(reply Reply) {
			if encoder.Encode(reply) != nil {
				os.Exit(0)
			}
		})
	}
}
