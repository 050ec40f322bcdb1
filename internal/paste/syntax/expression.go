// Package syntax parses the Python in pasted text. A paste mixes code with prose and output, so a
// parser of whole files does not serve: this one takes a statement at a time, and passes over the rest.
package syntax

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// A Kind is a kind of expression.
type Kind int

// The kinds, with what a [Node] of each holds.
const (
	Number    Kind = iota // Text
	String                // Text, without its quotes
	Name                  // Text
	Attribute             // Parts[0].Text
	Call                  // Parts[0](Parts[1:]...)
	Index                 // Parts[0][Parts[1]]
	Tuple                 // Parts; also a list, a set or a dictionary
	Unary                 // Text Parts[0], where Text may be * or **
	Binary                // Parts[0] Text Parts[1], where Text may be if, for, a colon and so on
	Keyword               // Text=Parts[0], as an argument
)

// A Node is an expression.
type Node struct {
	Kind  Kind
	Text  string
	Parts []*Node
}

// ErrCutShort is the error for text that ends inside a bracket.
var ErrCutShort = errors.New("it is cut short; paste it up to its closing bracket")

const (
	// longest bounds a statement's bytes, and deepest its nesting, so that any text is read in linear time.
	longest, deepest = 8192, 60
	endOfText        = ""
	endOfLine        = "\n"
)

var tokenPattern = regexp.MustCompile(`\A(?:[rbfRBF]{0,2}(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')|` +
	`\.?\d[\w.]*|[\pL_][\pL\w]*|\.\.\.|->|(?:\*\*|//|<<|>>|[-+*/%@&|^<>=!])=?|(?s:.))`)

// precedence ranks the binary operators. Those of rank 1 are parsed only to be passed over.
var precedence = map[string]int{
	"if": 1, "else": 1, "for": 1, "in": 1, "is": 1, "not": 1, "and": 1, "or": 1, "as": 1,
	"<": 1, ">": 1, "<=": 1, ">=": 1, "==": 1, "!=": 1, "|": 1, "&": 1, "^": 1,
	"<<": 2, ">>": 2, "+": 3, "-": 3, "*": 4, "/": 4, "//": 4, "%": 4, "@": 4, "**": 6,
}

const unaryPrecedence = 5

// A parser keeps its first error, after which every token is endOfText.
type parser struct {
	rest     string // after token
	token    string
	brackets int
	nesting  int
	// takesColons is set where a colon is an operator: in slices, dictionaries and a def's parameters.
	takesColons bool
	err         error
}

func newParser(text string) *parser {
	p := &parser{rest: text[:min(len(text), longest)]}
	p.next()
	return p
}

// next moves to the next token. Inside brackets, the end of a line is only a space.
func (p *parser) next() {
	for {
		p.rest = strings.TrimLeft(p.rest, " \t")
		switch {
		case strings.HasPrefix(p.rest, "#"):
			p.rest = p.rest[strings.IndexByte(p.rest+"\n", '\n'):]
		case strings.HasPrefix(p.rest, "\\\n"):
			p.rest = p.rest[2:]
		case strings.HasPrefix(p.rest, "\n") && p.brackets > 0:
			p.rest = p.rest[1:]
		default:
			p.token = tokenPattern.FindString(p.rest)
			p.rest = p.rest[len(p.token):]
			return
		}
	}
}

func (p *parser) accept(token string) bool {
	if p.token != token {
		return false
	}
	p.next()
	return true
}

// fail notes that the current token has no place here, and returns a placeholder for an expression.
func (p *parser) fail() *Node {
	switch {
	case p.err != nil:
	case p.token == endOfText || p.token == "...":
		p.err = ErrCutShort
	default:
		p.err = &UnexpectedError{p.token}
	}
	p.token, p.rest = endOfText, ""
	return &Node{Kind: Tuple}
}

// An UnexpectedError names a token that has no place in Python.
type UnexpectedError struct{ Token string }

func (e *UnexpectedError) Error() string { return "it is not Python" }

func isName(token string) bool { return namePattern.MatchString(token) }

var namePattern = regexp.MustCompile(`\A[\pL_][\pL\w]*\z`)

// expression parses operators of the given precedence or above.
func (p *parser) expression(lowest int) *Node {
	p.nesting++
	defer func() { p.nesting-- }()
	if p.nesting > deepest {
		return p.fail()
	}
	left := p.unary()
	for {
		operator := p.token
		rank := precedence[operator]
		if operator == ":" && p.takesColons {
			rank = 1
		}
		if rank == 0 || rank < lowest {
			return left
		}
		p.next()
		if operator == "not" {
			p.accept("in")
		}
		if operator != "**" {
			rank++ // All others group from the left.
		}
		left = &Node{Binary, operator, []*Node{left, p.expression(rank)}}
	}
}

func (p *parser) unary() *Node {
	operator := p.token
	if operator == "*" || operator == "**" {
		p.next()
		return &Node{Unary, operator, []*Node{p.expression(precedence["<<"])}} // A star spreads all that follows.
	}
	if slices.Contains([]string{"-", "+", "~", "not"}, operator) {
		p.next()
		return &Node{Unary, operator, []*Node{p.expression(unaryPrecedence)}}
	}
	node := p.atom()
	for range deepest {
		switch {
		case p.accept("."):
			node = p.attribute(node)
		case p.token == "(":
			node = p.call(node)
		case p.token == "[":
			node = &Node{Index, "", []*Node{node, p.bracketed("]", true)}}
		default:
			return node
		}
	}
	return p.fail()
}

func (p *parser) attribute(of *Node) *Node {
	name := p.token
	if !isName(name) {
		return p.fail()
	}
	p.next()
	return &Node{Attribute, name, []*Node{of}}
}

func (p *parser) call(callee *Node) *Node {
	arguments, _ := p.items(")")
	return &Node{Call, "", append([]*Node{callee}, arguments...)}
}

func (p *parser) atom() *Node {
	token := p.token
	switch {
	case token == "(":
		return p.bracketed(")", true)
	case token == "[":
		return p.bracketed("]", false)
	case token == "{":
		return p.bracketed("}", false)
	case p.takesColons && slices.Contains([]string{":", "]", ","}, token):
		return &Node{Kind: Name, Text: "None"} // The end of a slice that is left out.
	case p.takesColons && token == "...":
		p.next()
		return &Node{Kind: Name, Text: "Ellipsis"}
	case len(token) > 1 && strings.ContainsAny(token[len(token)-1:], `"'`):
		p.next()
		return &Node{Kind: String, Text: token[strings.IndexAny(token, `"'`)+1 : len(token)-1]}
	case isName(token) && token != "lambda":
		p.next()
		return &Node{Kind: Name, Text: token}
	case strings.ContainsAny(token, "0123456789"):
		p.next()
		return &Node{Kind: Number, Text: token}
	}
	return p.fail()
}

// bracketed parses from an opening bracket to the closing one. With unwrap, one item with no comma is itself.
func (p *parser) bracketed(closing string, unwrap bool) *Node {
	outer := p.takesColons
	p.takesColons = closing != ")"
	items, hasComma := p.items(closing)
	p.takesColons = outer
	if unwrap && len(items) == 1 && !hasComma {
		return items[0]
	}
	return &Node{Kind: Tuple, Parts: items}
}

func (p *parser) items(closing string) (items []*Node, hasComma bool) {
	p.brackets++
	p.next()
	for p.token != closing && p.err == nil {
		item := p.expression(1)
		if p.accept("=") {
			item = &Node{Keyword, firstName(item), []*Node{p.expression(1)}}
		}
		items = append(items, item)
		if !p.accept(",") {
			break
		}
		hasComma = true
	}
	if p.token != closing {
		p.fail()
	}
	p.brackets--
	p.next()
	return items, hasComma
}

// firstName returns the name that an expression starts with, as a parameter with its annotation does.
func firstName(n *Node) string {
	for n.Kind != Name && n.Kind != Keyword && len(n.Parts) > 0 {
		n = n.Parts[0]
	}
	return n.Text
}

// LeadingCall parses the call that text starts with, and the methods that are called on its result.
func LeadingCall(text string) (*Node, error) {
	p := newParser(text)
	node := p.atom()
	if p.token != "(" {
		p.fail()
	}
	node = p.call(node)
	for p.token == "." && methodCall.MatchString(p.rest) {
		p.next()
		node = p.call(p.attribute(node))
	}
	return node, p.err
}

var methodCall = regexp.MustCompile(`\A\w+\(`)
