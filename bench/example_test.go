package bench_test

import (
	"context"
	"fmt"
	"log"

	"github.com/convcliff/convcliff/bench"
	"github.com/convcliff/convcliff/conv"
)

func Example() {
	b := bench.New(bench.Options{})
	defer b.Close()

	c := conv.New(64, 32, conv.Shape{370, 370, 250}, conv.Shape{3})
	c.DType, c.Padding = conv.FP16, conv.Shape{1}
	r, err := b.Run(context.Background(), c, bench.Target{Device: "a100-80gb", Torch: "1.13", CuDNN: "none"})
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(r.Status, r.Algorithm, *r.WorkspaceBytes, r.Rule.ID)
	// Output: oom slow_conv_dilated3d 118281600000 32-bit-index
}
