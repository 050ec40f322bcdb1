package cudnn_test

import (
	"fmt"
	"log"
	"os"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/cudnn"
)

// This prints every plan of one layer, in the calling process.
func Example() {
	description, err := os.ReadFile("a100.json")
	if err == nil {
		err = cudnn.LoadDriverStub()
	}
	if err != nil {
		log.Fatal(err)
	}
	library, err := cudnn.Load("/opt/cudnn/lib/libcudnn.so.9")
	if err != nil {
		log.Fatal(err)
	}
	device, err := library.Describe(description)
	if err != nil {
		log.Fatal(err)
	}
	defer device.Close()

	layer := conv.New(62, 32, conv.Shape{370, 370, 250}, conv.Shape{3})
	for plan := range device.Plans(layer.Problem(conv.Forward)) {
		fmt.Println(plan.Name, plan.Workspace, plan.Notes())
	}
}
