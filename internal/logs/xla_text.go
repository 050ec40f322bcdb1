package logs

import "strings"

// This file cuts HLO's text into its parts. It uses no patterns, which would take most of the time in a long log.

// An hloShape is an array as the text spells it: "f32", "8,3,32,32" and "3,2,1,0". One that is unknown is zero.
type hloShape struct {
	dtype, dims, minorToMajor string
	// isReversed is true for the result of a reverse instruction.
	isReversed bool
}

// An hloInstruction is all that decides which case a convolution's line gives. Equal ones give the same.
type hloInstruction struct {
	result, lhs, rhs hloShape
	// window and labels are the values of those attributes, and target is cuDNN's call, or "" for a plain convolution.
	window, labels, target string

	hasOperands, hasBatchGroups, forbidsTF32 bool
}

func (s hloShape) clone() hloShape {
	return hloShape{strings.Clone(s.dtype), strings.Clone(s.dims), strings.Clone(s.minorToMajor), s.isReversed}
}

// clone returns a copy that does not keep its line in memory.
func (in hloInstruction) clone() hloInstruction {
	in.result, in.lhs, in.rhs = in.result.clone(), in.lhs.clone(), in.rhs.clone()
	in.window, in.labels, in.target = strings.Clone(in.window), strings.Clone(in.labels), strings.Clone(in.target)
	return in
}

// longestPart bounds each part that is cut from a line.
const longestPart = 400

// between returns the text from the first opening up to the next closing, and whether both are there.
func between(text, opening, closing string) (string, bool) {
	_, rest, _ := strings.Cut(text, opening)
	part, _, isClosed := strings.Cut(rest[:min(len(rest), longestPart)], closing)
	if !isClosed {
		return "", false
	}
	return part, true
}

// leading returns the start of text, as far as it is made of lower-case letters, digits and the other characters.
func leading(text, others string) string {
	for i := range min(len(text), longestPart) {
		c := text[i]
		if (c < 'a' || c > 'z') && (c < '0' || c > '9') && strings.IndexByte(others, c) < 0 {
			return text[:i]
		}
	}
	return text[:min(len(text), longestPart)]
}

// cutShape reads "f32[8,3]{1,0}" from the start of text. Without one, it returns the zero shape and all the text.
func cutShape(text string) (s hloShape, rest string) {
	s.dtype = leading(text, "")
	rest, hasDims := strings.CutPrefix(text[len(s.dtype):], "[")
	s.dims = leading(rest, ",<=? ")
	rest, isClosed := strings.CutPrefix(rest[len(s.dims):], "]")
	if s.dtype == "" || !hasDims || !isClosed {
		return hloShape{}, text
	}
	if layout, hasLayout := strings.CutPrefix(rest, "{"); hasLayout {
		s.minorToMajor = leading(layout, ",")
		_, rest, _ = strings.Cut(layout, "}")
	}
	return s, rest
}

// cutDefinition reads "ROOT %name = f32[8,3]{1,0} reverse(". The shape is zero for any other line.
func cutDefinition(line string) (name string, s hloShape) {
	name, rest, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "ROOT "), " = ")
	s, rest = cutShape(rest)
	s.isReversed = s.dtype != "" && strings.HasPrefix(rest, " reverse(")
	return strings.TrimPrefix(name, "%"), s
}

// cutInstruction takes a convolution's line apart. values gives the shapes of operands that it only names.
func cutInstruction(line, target string, values map[string]hloShape) hloInstruction {
	in := hloInstruction{
		target: target, hasBatchGroups: strings.Contains(line, "batch_group_count="),
		forbidsTF32: strings.Contains(line, "operand_precision={highest"),
	}
	in.window, _ = between(line, "window={", "}")
	_, labels, _ := strings.Cut(line, "dim_labels=")
	in.labels = leading(labels, "_->")

	operation, beforeResult := ") custom-call(", "("
	if target == "" {
		operation, beforeResult = " convolution(", " "
	}
	head, operands, _ := strings.Cut(line, operation)
	in.result, _ = cutShape(head[strings.LastIndex(head, beforeResult)+1:])
	operands, _, isClosed := strings.Cut(operands, ")")
	var hasSecond bool
	in.lhs, operands, hasSecond = cutOperand(operands, values)
	in.rhs, _, _ = cutOperand(operands, values)
	in.hasOperands = isClosed && hasSecond
	return in
}

// cutOperand reads a shape, a name or both from the start of a list, and reports whether more follow.
func cutOperand(list string, values map[string]hloShape) (s hloShape, rest string, hasMore bool) {
	s, rest = cutShape(strings.TrimLeft(list, " "))
	name, rest, hasMore := strings.Cut(rest, ",")
	known := values[strings.TrimLeft(name, " %")]
	if s.dtype == "" {
		return known, rest, hasMore
	}
	s.isReversed = known.isReversed
	return s, rest, hasMore
}
