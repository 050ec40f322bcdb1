package sweeps

import (
	"bytes"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/usererr"
)

const (
	maxMerges = 8 // how deep "<<" may nest
	// maxListed bounds the values that a spec writes out in lists, shapes apart.
	maxListed = 1_000_000
	// maxSpelledOut bounds the values of a spec with its aliases and ranges spelled out.
	maxSpelledOut = 10_000_000
)

// checkListed refuses text with too many values in its lists. It does not
// parse the text, since the parser takes some 300 bytes for each value.
//
// An item is what stands between commas, brackets and line ends, and a list
// is a run of items with no key among them.
func checkListed(text []byte, file string) error {
	listed, run, number := 0, 0, 0
	for line := range bytes.Lines(text) {
		number++
		line, _, _ = bytes.Cut(line, []byte("#"))
		for item := range bytes.FieldsFuncSeq(line, isItemEnd) {
			switch {
			case isKey(item):
				run = 0
			case len(bytes.Trim(item, " \t\n-")) > 0:
				run++
				if run == conv.MaxDims+1 { // It is no shape after all.
					listed += run
				} else if run > conv.MaxDims {
					listed++
				}
			}
			if listed > maxListed {
				return usererr.Errorf("%s:%d: the spec's lists have more values than the limit of %d; "+
					"write ranges, such as 1..4096", file, number, maxListed)
			}
		}
	}
	return nil
}

func isItemEnd(r rune) bool { return r == ',' || r == '[' || r == ']' || r == '{' || r == '}' }

// isKey tells the colon after a key from that of a range's step.
func isKey(item []byte) bool {
	before, after, found := bytes.Cut(item, []byte(":"))
	return found && (len(after) == 0 || after[0] <= ' ' || bytes.HasSuffix(before, []byte(`"`)))
}

// weigh counts the keys and values under a node with its aliases spelled out, and stops
// past maxSpelledOut. It visits each node once, by keeping the weights of those with anchors.
func weigh(n *yaml.Node, anchored map[*yaml.Node]int) int {
	if n.Kind == yaml.AliasNode {
		return anchored[n.Alias] // An anchor comes first. It is 0 inside itself, which maxMerges catches.
	}
	weight := 0
	if len(n.Content) == 0 {
		weight = 1 + strings.Count(n.Value, ",")
	}
	for _, child := range n.Content {
		weight = min(weight+weigh(child, anchored), maxSpelledOut+1)
	}
	if n.Anchor != "" {
		anchored[n] = weight
	}
	return weight
}
