// Generate compiles the stand-in into the folder that package rehearse embeds. It honours CC.
package main

import (
	"context"
	"log"

	"github.com/convcliff/convcliff/internal/engine/rehearse"
)

func main() {
	if err := rehearse.Generate(context.Background(), "built"); err != nil {
		log.Fatal(err)
	}
}
