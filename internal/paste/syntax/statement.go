package syntax

import (
	"iter"
	"regexp"
	"slices"
	"strings"
)

// A Statement is a simple statement, the head of a block, or a line that is not understood.
type Statement struct {
	// Indent is that of its line. One that follows a block's colon on the same line is further in.
	Indent int
	// Block is the keyword of a block's head, such as "with", "for" or "def", or "@" for a decorator.
	Block string
	// Name is that of a def or a class.
	Name string
	// Targets are assigned to. Those of a def are its parameters.
	Targets []*Node
	// Value is assigned or computed, or follows the keyword. That of a class holds its bases. It may be nil.
	Value *Node
	// Unread is the line, if it is not understood. Targets then has any names that it seems to assign to.
	Unread string
}

var (
	blocks       = strings.Fields("if elif else for while with try except finally def class @")
	prefixes     = strings.Fields("return assert del yield")
	assignedName = regexp.MustCompile(`\A\s*(?:for )?([\w., ]+?)\s*(?:[-+*/]*=[^=]| in )`)
)

// Statements returns those of text, in order. Lines end with "\n".
func Statements(text string) iter.Seq[Statement] {
	return func(yield func(Statement) bool) {
		for text != "" {
			var list []Statement
			list, text = logicalLine(text)
			for _, s := range list {
				if !yield(s) {
					return
				}
			}
		}
	}
}

// logicalLine parses the first line of text, and those that its brackets span.
func logicalLine(text string) (list []Statement, rest string) {
	code := strings.TrimLeft(text, " \t")
	indent := len(text) - len(code)
	if strings.HasPrefix(code, `"""`) {
		if _, after, isClosed := strings.Cut(code[3:], `"""`); isClosed {
			return nil, after
		}
	}
	p := newParser(code)
	for p.token != endOfLine && p.token != endOfText {
		s := p.statement()
		s.Indent = indent
		list = append(list, s)
		if s.Block != "" {
			indent++
		} else if !p.accept(";") && p.token != endOfLine && p.token != endOfText {
			p.fail()
		}
	}
	if p.err == nil {
		return list, code[min(len(code), longest)-len(p.rest):]
	}
	line, rest, _ := strings.Cut(code, "\n")
	return []Statement{unread(line)}, rest
}

func unread(line string) Statement {
	s := Statement{Unread: line}
	if m := assignedName.FindStringSubmatch(line); m != nil {
		for name := range strings.SplitSeq(m[1], ",") {
			s.Targets = append(s.Targets, &Node{Kind: Name, Text: strings.TrimSpace(name)})
		}
	}
	return s
}

func (p *parser) statement() Statement {
	if slices.Contains(blocks, p.token) {
		return p.head()
	}
	if slices.Contains(prefixes, p.token) {
		p.next()
	}
	s := Statement{Value: p.list(1)}
	if s.Value.Kind == Name && p.accept(":") {
		p.expression(1) // An annotation tells nothing.
		if p.token != "=" {
			p.fail()
		}
	}
	if operator, assigns := strings.CutSuffix(p.token, "="); assigns && precedence[operator] > 0 {
		p.next()
		return Statement{Targets: []*Node{s.Value}, Value: &Node{Binary, operator, []*Node{s.Value, p.list(1)}}}
	}
	for p.accept("=") {
		s.Targets = append(s.Targets, s.Value)
		s.Value = p.list(1)
	}
	return s
}

// list parses expressions between commas, with no brackets round them.
func (p *parser) list(lowest int) *Node {
	items := []*Node{p.expression(lowest)}
	if p.token != "," {
		return items[0]
	}
	for p.accept(",") && p.token != endOfLine && p.token != endOfText {
		items = append(items, p.expression(lowest))
	}
	return &Node{Kind: Tuple, Parts: items}
}

func (p *parser) head() Statement {
	s := Statement{Block: p.token}
	p.next()
	switch {
	case s.Block == "@":
		s.Value = p.expression(1)
		return s
	case s.Block == "def" || s.Block == "class":
		p.definition(&s)
	case s.Block == "for":
		s.Targets = []*Node{p.list(precedence["in"] + 1)}
		if !p.accept("in") {
			p.fail()
		}
		s.Value = p.list(1)
	case p.token != ":":
		s.Value = p.list(1)
	}
	if !p.accept(":") {
		p.fail()
	}
	return s
}

func (p *parser) definition(s *Statement) {
	s.Name = p.atom().Text
	var items []*Node
	if p.token == "(" {
		p.takesColons = true
		items, _ = p.items(")")
		p.takesColons = false
	}
	if p.accept("->") {
		p.expression(1)
	}
	if s.Block == "class" {
		s.Value = &Node{Kind: Tuple, Parts: items}
		return
	}
	for _, item := range items {
		s.Targets = append(s.Targets, &Node{Kind: Name, Text: firstName(item)})
	}
}
