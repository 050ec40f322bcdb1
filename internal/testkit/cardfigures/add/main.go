// Command add is `make card-evidence`. From the root of the repository, it saves the figures of the self-tests' files
// that it is given, plans all saved figures again, and writes the table.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/selftest"
	"github.com/convcliff/convcliff/internal/testkit/cardfigures"
)

func main() {
	log.SetFlags(0)
	if err := add(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func add(files []string) error {
	cards, err := cardfigures.Saved(".")
	if err != nil {
		return err
	}
	for _, file := range files {
		report, err := selftest.Load(file)
		if err != nil {
			return err
		}
		card, err := cardfigures.FromReport(report)
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		cards = append(cards, card)
	}
	e := engine.New(engine.Options{Python: "none", Install: true, Log: os.Stderr})
	defer e.Close()
	for _, card := range cards {
		lost, err := card.Replan(context.Background(), e, card.CuDNN)
		if err != nil {
			return err
		}
		for _, figure := range lost {
			log.Printf("%s: the %s of %v is no longer exact", card.GPU, figure.Kind, figure.Case)
		}
		if err := card.Save("."); err != nil {
			return err
		}
	}
	return cardfigures.WriteTable(".")
}
