package cudnn_test

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/cudnn"
	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

// This prints every plan of one layer, in the calling process. LIBCUDNN is the path of a
// libcudnn.so.9, and CARD is a card's description in cuDNN's JSON.
func Example() {
	if err := cudnn.LoadDriverStub(); err != nil {
		log.Fatal(err)
	}
	library, err := cudnn.Load(os.Getenv("LIBCUDNN"))
	if err != nil {
		log.Fatal(err)
	}
	device, err := library.Describe([]byte(os.Getenv("CARD")))
	if err != nil {
		log.Fatal(err)
	}
	defer device.Close()

	layer := conv.New(62, 32, conv.Shape{370, 370, 250}, conv.Shape{3})
	layer.DType, layer.Padding = conv.FP16, conv.Shape{1}
	for plan := range device.Plans(layer.Normalize().Problem(conv.Forward)) {
		fmt.Println(plan.Name, plan.Workspace, plan.Notes())
	}
}

// The example runs in a process of its own, since a process can load only one cuDNN.
func TestTheExample(t *testing.T) {
	if os.Getenv("LIBCUDNN") != "" {
		Example()
		return
	}
	card, err := devices.Load("a100-80gb")
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(os.Args[0], "-test.run=^TestTheExample$")
	cmd.Env = append(os.Environ(), "LIBCUDNN="+testenv.CuDNN(t, "9.20"), "CARD="+string(card.CuDNNJSON()))
	out, err := cmd.CombinedOutput()
	if first, _, _ := strings.Cut(string(out), "\n"); err != nil || !strings.Contains(first, " 6434407152 ") {
		t.Errorf("%v\n%s", err, out)
	}
}
