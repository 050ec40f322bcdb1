package child

import (
	"errors"
	"os"
	"os/exec"
)

// Pipes gives cmd a pipe to read on descriptor 3 and one to write on 4, and returns our ends.
// The caller closes those, and calls release once cmd has started or failed to.
func Pipes(cmd *exec.Cmd) (requests, replies *os.File, release func(), err error) {
	theirRequests, requests, err := os.Pipe()
	if err != nil {
		return nil, nil, nil, err
	}
	replies, theirReplies, err := os.Pipe()
	if err != nil {
		return nil, nil, nil, errors.Join(err, theirRequests.Close(), requests.Close())
	}
	cmd.ExtraFiles = []*os.File{theirRequests, theirReplies}
	return requests, replies, func() { _, _ = theirRequests.Close(), theirReplies.Close() }, nil
}
