// Convcliff shows which algorithm a convolution gets, how much workspace it
// asks for and how high memory peaks, and finds the cliffs.
//
// Run "convcliff help" for its commands.
package main

import (
	"context"
	"os"
)

func main() {
	os.Exit(run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
