// Convcliff shows which algorithm a convolution gets, how much workspace it
// asks for and how high memory peaks, and finds the cliffs.
//
// Run "convcliff help" for its commands.
package main

import (
	"context"
	"os"

	"github.com/convcliff/convcliff/internal/cli"
)

func main() {
	os.Exit(cli.Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
