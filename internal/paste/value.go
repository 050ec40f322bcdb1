package paste

import (
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/paste/syntax"
)

// A value is what pasted code computes: an int64, a string, a bool, nil for None,
// a tuple, a symbol, an unknown, a tensor, a *module, a *group or a class.
type value any

type tuple []value

// A symbol is a dotted name that the text does not define, such as torch.half or width.
type symbol string

// last returns the name without its module.
func (s symbol) last() string { return string(s[strings.LastIndexByte(string(s), '.')+1:]) }

// An unknown is a value that is not worked out. It says why, as in ".view() is not understood".
type unknown string

func notUnderstood(format string, args ...any) unknown {
	return unknown(fmt.Sprintf(format, args...) + " is not understood")
}

// whyNot says why a value is not what is wanted, such as "a whole number".
func whyNot(v value, wanted string) unknown {
	switch v := v.(type) {
	case unknown:
		return v
	case symbol:
		return unknown(fmt.Sprintf("%q is not %s that the text gives", safeName(string(v)), wanted))
	}
	return unknown("it is not " + wanted)
}

// shapeOf returns a whole number or a tuple of them as a shape, or else says why not.
func shapeOf(v value) (conv.Shape, unknown) {
	items, isTuple := v.(tuple)
	if !isTuple {
		items = tuple{v}
	}
	var shape conv.Shape
	for _, item := range items {
		n, isWhole := item.(int64)
		if !isWhole {
			return nil, whyNot(item, "a whole number")
		}
		shape = append(shape, n)
	}
	if len(shape) == 0 {
		return nil, "it is empty"
	}
	return shape, ""
}

func tupleOf(shape conv.Shape) (items tuple) {
	for _, n := range shape {
		items = append(items, n)
	}
	return items
}

// mostItems bounds a tuple or a name, which code could otherwise double on every line.
const mostItems = 256

func (s *script) evaluate(n *syntax.Node) value {
	switch n.Kind {
	case syntax.Number:
		return number(n.Text)
	case syntax.String:
		return n.Text
	case syntax.Name, syntax.Attribute:
		return s.named(n)
	case syntax.Call:
		return s.call(n)
	case syntax.Tuple:
		return s.evaluateAll(n.Parts)
	case syntax.Index:
		return item(s.evaluate(n.Parts[0]), s.evaluate(n.Parts[1]))
	case syntax.Unary:
		operand := s.evaluate(n.Parts[0])
		if n.Text != "-" && n.Text != "+" {
			return notUnderstood("the operator %q", n.Text)
		}
		return compute(n.Text, int64(0), operand)
	case syntax.Binary:
		return s.binary(n)
	}
	return notUnderstood("%s=", safeName(n.Text))
}

// evaluateAll evaluates the items of a tuple, and spreads those with a star.
func (s *script) evaluateAll(nodes []*syntax.Node) (items tuple) {
	for _, n := range nodes {
		if n.Kind != syntax.Unary || n.Text != "*" {
			items = append(items, s.evaluate(n))
			continue
		}
		starred := s.evaluate(n.Parts[0])
		if spread, isTuple := starred.(tuple); isTuple && len(items)+len(spread) <= mostItems {
			items = append(items, spread...)
		} else {
			items = append(items, cannotSpread{whyNot(starred, "a tuple")})
		}
	}
	return items
}

// cannotSpread stands for any number of items, so the places of those after it are not known.
type cannotSpread struct{ why unknown }

func number(text string) value {
	if n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64); err == nil {
		return n
	}
	if shape, err := conv.ParseShape(text); err == nil && len(shape) > 1 {
		return tupleOf(shape) // 3x3, as the flags spell it
	}
	return unknown(safeName(text) + " is not a whole number")
}

// dotted spells a name with its attributes, or returns "" for any other expression.
func dotted(n *syntax.Node) string {
	switch {
	case n.Kind == syntax.Name:
		return n.Text
	case n.Kind != syntax.Attribute:
		return ""
	}
	if owner := dotted(n.Parts[0]); owner != "" {
		return owner + "." + n.Text
	}
	return ""
}

var constants = map[string]value{"True": true, "true": true, "False": false, "false": false, "None": nil}

func (s *script) named(n *syntax.Node) value {
	name := dotted(n)
	if v, isConstant := constants[name]; isConstant {
		return v
	}
	if v, isSet := s.variables[name]; isSet {
		return v
	}
	if n.Kind == syntax.Name {
		return symbol(name)
	}
	switch owner := s.evaluate(n.Parts[0]).(type) {
	case symbol:
		if len(owner) < mostItems {
			return owner + "." + symbol(n.Text)
		}
	case tensor:
		if n.Text == "shape" && owner.shape != nil {
			return tupleOf(owner.shape)
		}
	}
	return notUnderstood(".%s", safeName(n.Text))
}

func item(of, index value) value {
	if t, isTensor := of.(tensor); isTensor {
		return t.withUnknownShape(notUnderstood("a slice"))
	}
	items, isTuple := of.(tuple)
	i, isWhole := index.(int64)
	if i < 0 {
		i += int64(len(items))
	}
	if !isTuple || !isWhole || i < 0 || i >= int64(len(items)) || slices.ContainsFunc(items, isUnspread) {
		return notUnderstood("an index")
	}
	return items[i]
}

func isUnspread(v value) bool {
	_, is := v.(cannotSpread)
	return is
}

func (s *script) binary(n *syntax.Node) value {
	if n.Text == "for" {
		s.assign(n.Parts[1], notUnderstood("a comprehension"))
	}
	return compute(n.Text, s.evaluate(n.Parts[0]), s.evaluate(n.Parts[1]))
}

// compute applies an operator to whole numbers or tuples. One with a number leaves a tensor as it is.
func compute(operator string, left, right value) value {
	a, leftIsWhole := left.(int64)
	b, rightIsWhole := right.(int64)
	first, leftIsTuple := left.(tuple)
	second, rightIsTuple := right.(tuple)
	t, leftIsTensor := left.(tensor)
	isArithmetic := slices.Contains([]string{"+", "-", "*", "//", "%", "**", "<<", ">>"}, operator)
	switch {
	case leftIsTensor && (isArithmetic || operator == "/"):
		if _, isTensor := right.(tensor); isTensor {
			return t.withUnknownShape(notUnderstood("arithmetic between tensors"))
		}
		return t
	case !isArithmetic:
		return notUnderstood("the operator %q", operator)
	case leftIsWhole && rightIsWhole:
		return arithmetic(operator, a, b)
	case leftIsTuple && rightIsTuple && operator == "+" && len(first)+len(second) <= mostItems:
		return slices.Concat(first, second)
	case leftIsTuple && rightIsWhole && operator == "*" && b >= 0 && b <= mostItems/int64(len(first)+1):
		return slices.Repeat(first, int(b))
	case leftIsWhole:
		return whyNot(right, "a whole number")
	}
	return whyNot(left, "a whole number")
}

// arithmetic computes as Python does, where division rounds down.
func arithmetic(operator string, a, b int64) value {
	const largestPower = 62
	x, y := big.NewInt(a), big.NewInt(b)
	isPower := b >= 0 && b <= largestPower
	switch {
	case operator == "+":
		x.Add(x, y)
	case operator == "-":
		x.Sub(x, y)
	case operator == "*":
		x.Mul(x, y)
	case operator == "//" && b > 0:
		x.Div(x, y)
	case operator == "%" && b > 0:
		x.Mod(x, y)
	case operator == "**" && isPower:
		x.Exp(x, y, nil)
	case operator == "<<" && isPower:
		x.Lsh(x, uint(b))
	case operator == ">>" && isPower:
		x.Rsh(x, uint(b))
	default:
		return notUnderstood("%d %s %d", a, operator, b)
	}
	if !x.IsInt64() {
		return unknown(fmt.Sprintf("%d %s %d is too large", a, operator, b))
	}
	return x.Int64()
}
