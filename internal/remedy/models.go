package remedy

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
)

// MixedPrecision applies to a model that computes in fp32.
func MixedPrecision(trains bool) Change {
	code := `with torch.autocast("cuda", torch.float16):`
	if trains {
		code += "  # scale the loss with a GradScaler\n    output = model(x)\n    loss = criterion(output, y)"
	} else {
		code += "\n    output = model(x)"
	}
	return Change{Kind: AMP, Text: "use mixed precision", ChangesOutput: true, ForModel: code}
}

// A Module is a model, or a module inside one.
type Module struct {
	Model string // the model's class, or "" if there is only one model
	Path  string // the dotted name inside the model; "" for the model itself
}

func (m Module) comment() string {
	return phrase.Either(m.Model == "", "", "  # model is your "+phrase.Printable(m.Model))
}

// CheckpointBlocks recomputes modules in backward. Those of one model must be next to each other.
func CheckpointBlocks(text string, blocks []Module) Change {
	const width = 72
	lines := []string{"from functools import partial", "from torch.utils.checkpoint import checkpoint"}
	for i, block := range blocks {
		if i == 0 || block.Model != blocks[i-1].Model {
			lines = append(lines, "for name in ["+block.comment(), "   ")
		}
		item := " " + strconv.Quote(block.Path) + ","
		if last := lines[len(lines)-1]; len(last+item) > width && strings.TrimSpace(last) != "" {
			lines = append(lines, "   ")
		}
		lines[len(lines)-1] += item
		if i == len(blocks)-1 || block.Model != blocks[i+1].Model {
			lines = append(lines, "]:", "    block = model.get_submodule(name)",
				"    block.forward = partial(checkpoint, block.forward, use_reentrant=False)")
		}
	}
	return Change{Kind: Checkpoint, Text: text, ForModel: strings.Join(lines, "\n")}
}

// A Switch is a method with which a model saves memory by itself, such as enable_tiling.
type Switch struct {
	Module
	Method string
}

// CallSwitches calls the methods of one kind: Tiling, Slicing or Checkpoint.
func CallSwitches(kind Kind, switches []Switch) Change {
	var methods, lines phrase.Tally
	for _, s := range switches {
		owner := phrase.Either(s.Path == "", "model", fmt.Sprintf("model.get_submodule(%q)", s.Path))
		methods.Add(s.Method + "()")
		lines.Add(owner + "." + s.Method + "()" + s.comment())
	}
	// Each tile is computed without its neighbours, and the seams are blended.
	return Change{Kind: kind, Text: "call " + strings.Join(methods.Texts, " and "), ChangesOutput: kind == Tiling,
		ForModel: strings.Join(lines.Texts, "\n")}
}
