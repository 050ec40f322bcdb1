package sweeps

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/convcliff/convcliff/internal/usererr"
)

// A jsonParser makes of JSON the nodes that YAML's parser would. That parser refuses some valid JSON,
// such as the escapes with which Python writes an emoji.
type jsonParser struct {
	text    []byte
	decoder *jsontext.Decoder
	line    int   // of the last token
	counted int64 // how far the lines have been counted
}

// parseJSON returns the root of text, which must be one JSON value.
func parseJSON(text []byte, file string) (*yaml.Node, error) {
	p := &jsonParser{text: text, line: 1}
	p.decoder = jsontext.NewDecoder(bytes.NewReader(text),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) // The spec's reader words those faults.
	root, err := p.value()
	if err == nil {
		if _, err = p.decoder.ReadToken(); errors.Is(err, io.EOF) {
			return root, nil
		}
		err = errors.New("a spec is one value, and more follows")
	}
	at := p.decoder.InputOffset()
	if syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err); isSyntax {
		at, err = syntax.ByteOffset, syntax.Err
	}
	return nil, usererr.Errorf("%s:%d: not valid JSON: %w", file, 1+bytes.Count(text[:at], []byte("\n")), err)
}

func (p *jsonParser) value() (*yaml.Node, error) {
	token, err := p.decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	end := p.decoder.InputOffset()
	p.line += bytes.Count(p.text[p.counted:end], []byte("\n"))
	p.counted = end
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: p.line}
	switch token.Kind() {
	case '{':
		node.Kind = yaml.MappingNode
	case '[':
		node.Kind = yaml.SequenceNode
	case 'n':
		node.Tag = "!!null"
		fallthrough
	default:
		node.Value = token.String()
		return node, nil
	}
	for next := p.decoder.PeekKind(); next != '}' && next != ']'; next = p.decoder.PeekKind() {
		child, err := p.value()
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, child)
	}
	_, err = p.decoder.ReadToken()
	return node, err
}
