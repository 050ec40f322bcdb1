package plots_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/convcliff/convcliff/plots"
	"github.com/convcliff/convcliff/results"
)

func ExampleSave() {
	records, _, err := results.Load("../results/baselines/channel-cliff.jsonl.gz")
	if err != nil {
		log.Fatal(err)
	}
	if records, err = results.Where(records, "cudnn=9.20"); err != nil {
		log.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "charts")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	fmt.Println(plots.Save(filepath.Join(dir, "cliff.svg"), records, plots.Options{Y: "workspace", By: []string{"device"}}))
	fmt.Println(plots.Save(filepath.Join(dir, "time.svg"), records, plots.Options{Y: "time"}))
	// Output:
	// <nil>
	// no record has a figure for time: only a sweep on a GPU (--device cuda:0) measures it
}
