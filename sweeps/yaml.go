package sweeps

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

const specFormat = 1

var slashComment = regexp.MustCompile(`(?m)^\s*//`)

func hasSlashComment(text []byte) bool {
	return slashComment.Match(text[:min(len(text), input.MaxLine)])
}

// A yamlReader walks a spec's nodes, so that it has each scalar's own text and line.
type yamlReader struct {
	file   string
	values int // so far, with ranges spelled out
}

func parseYAML(text []byte, file string) (*Spec, error) {
	text = input.Tidy(text)
	if err := checkListed(text, file); err != nil {
		return nil, err
	}
	root, jsonErr := parseJSON(text, file)
	if jsonErr != nil {
		var err error
		root, err = parseDocument(text, file)
		// Of a JSON file, YAML's parser may blame a line that is right. Its error does have a hint about comments.
		if err != nil && extensionOf(file) == ".json" && !hasSlashComment(text) && !errors.Is(jsonErr, io.EOF) {
			return nil, jsonErr
		} else if err != nil {
			return nil, err
		}
	}
	r := &yamlReader{file: file}
	if weigh(root, map[*yaml.Node]int{}) > maxSpelledOut {
		return nil, r.tooManyValues(root)
	}
	return r.spec(root)
}

// parseDocument returns the root of the one YAML document in text.
func parseDocument(text []byte, file string) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var document, second yaml.Node
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return nil, usererr.Errorf("%s is empty", file)
	} else if err != nil {
		return nil, syntaxError(text, file, err)
	}
	err = decoder.Decode(&second)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, syntaxError(text, file, err)
	}
	if err == nil && second.Content[0].Tag != "!!null" {
		return nil, usererr.Errorf("%s:%d: a spec is one YAML document, and a second starts here", file, second.Line)
	}
	return document.Content[0], nil
}

// syntaxError adds the file to the parser's error, and the likely cause.
func syntaxError(text []byte, file string, err error) error {
	problem, numbered := strings.CutPrefix(strings.TrimPrefix(err.Error(), "yaml: "), "line ")
	if !numbered {
		problem = " " + problem
	}
	if bytes.Contains(text, []byte("\n\t")) && strings.Contains(problem, "cannot start any token") {
		problem += "; YAML is indented with spaces, not tabs"
	} else if hasSlashComment(text) {
		problem += "; a comment starts with #, not //"
	}
	return usererr.Errorf("%s:%s", file, problem)
}

func (r *yamlReader) where(n *yaml.Node) string { return r.file + ":" + strconv.Itoa(n.Line) }

func (r *yamlReader) errorf(n *yaml.Node, format string, args ...any) error {
	return usererr.Errorf("%s: %w", r.where(n), fmt.Errorf(format, args...))
}

func (r *yamlReader) tooManyValues(n *yaml.Node) error {
	return r.errorf(n, "with its aliases and ranges spelled out, the spec has more values than the limit of %d",
		maxSpelledOut)
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func (r *yamlReader) spec(root *yaml.Node) (*Spec, error) {
	spec := &Spec{}
	if root.Kind == yaml.SequenceNode {
		return spec, r.cases(spec, root)
	} else if root.Kind != yaml.MappingNode {
		return nil, r.errorf(root, "a spec is a mapping with axes, cases or both")
	}
	var seen []string
	for pair := range slices.Chunk(root.Content, 2) {
		name, value := usererr.Fold(pair[0].Value), resolve(pair[1])
		if slices.Contains(seen, name) {
			return nil, r.errorf(pair[0], "%s is given twice", name)
		}
		seen = append(seen, name)
		var err error
		switch name {
		case "name":
			spec.Name = phrase.Clip(strings.TrimSpace(value.Value))
		case "description":
			spec.Description = strings.TrimSpace(value.Value)
		case "format":
			if value.Value != strconv.Itoa(specFormat) {
				err = r.errorf(value, "the spec is in format %q, and this convcliff reads format %d",
					phrase.Clip(value.Value), specFormat)
			}
		case "axes":
			spec.axes, err = r.settings(value, false, 0)
		case "cases":
			err = r.cases(spec, value)
		default:
			choices := []string{"name", "description", "axes", "cases"}
			err = r.errorf(pair[0], "%w", usererr.Unknown("key", pair[0].Value, choices))
			if keyOf(name) != "" {
				err = r.errorf(pair[0], "%s belongs under axes, or in an entry of cases", name)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	if spec.entries == nil {
		spec.entries = func(yield func(entry, error) bool) { yield(entry{where: r.where(root)}, nil) }
	}
	return spec, nil
}

func (r *yamlReader) cases(spec *Spec, list *yaml.Node) error {
	if list.Kind != yaml.SequenceNode || len(list.Content) == 0 {
		return r.errorf(list, "cases must be a list of at least one case")
	}
	entries, err := each.Try(list.Content, func(item *yaml.Node) (entry, error) {
		own, err := r.settings(resolve(item), true, 0)
		return entry{r.where(item), own}, err
	})
	spec.entries = func(yield func(entry, error) bool) {
		for _, e := range entries {
			if !yield(e, nil) {
				return
			}
		}
	}
	return err
}

func (r *yamlReader) settings(mapping *yaml.Node, inCase bool, depth int) (settings, error) {
	switch {
	case mapping.Tag == "!!null" && !inCase:
		return nil, nil
	case mapping.Kind != yaml.MappingNode:
		return nil, r.errorf(mapping, "expected keys with values, such as in_channels: 64")
	case depth > maxMerges:
		return nil, r.errorf(mapping, "merges are nested deeper than the limit of %d", maxMerges)
	}
	var own, merged settings
	if name := nameIn(mapping); name != nil && inCase {
		own = append(own, name)
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		name, value := pair[0], resolve(pair[1])
		if name.Tag == "!!merge" {
			for _, source := range items(value) {
				more, err := r.settings(resolve(source), inCase, depth+1)
				if err != nil {
					return nil, err
				}
				merged = append(merged, more...)
			}
			continue
		}
		if isLabel(name.Value) {
			continue
		}
		if name.Value == "padding_same" { // as in a record's case
			if value.Value == "true" {
				same, _ := newSetting("padding", r.where(name), "same") // It is a valid value.
				own = append(settings{same}, own...)
			}
			continue
		}
		one, err := r.setting(name, value, inCase)
		if err != nil {
			return nil, err
		}
		if old := own.find(one.key); old != nil && (one.key != "padding" || old.samples[0] != "same") {
			return nil, r.errorf(name, "%s is given twice", one.key)
		}
		own = append(own, one)
	}
	return append(own, merged...), nil // The first of a key is the one that is found.
}

// nameIn returns the name that a case's mapping has, or nil. A list holds the names of several layers.
func nameIn(mapping *yaml.Node) *setting {
	var headings, names []string
	for pair := range slices.Chunk(mapping.Content, 2) {
		headings = append(headings, pair[0].Value)
	}
	at := namePlace(headings)
	if at < 0 {
		return nil
	}
	for _, item := range items(resolve(mapping.Content[2*at+1])) {
		if item = resolve(item); item.Tag != "!!null" {
			names = append(names, item.Value)
		}
	}
	return nameSetting(string(results.LabelOf(names...)))
}

func items(n *yaml.Node) []*yaml.Node {
	if n.Kind == yaml.SequenceNode {
		return n.Content
	}
	return []*yaml.Node{n}
}

func (r *yamlReader) setting(name, value *yaml.Node, inCase bool) (*setting, error) {
	key, err := knownKey(name.Value)
	if err != nil && value.Tag == "!!null" {
		return nil, r.errorf(name, "%q has no key; inside { }, a value with commas needs [ ] or quotes",
			phrase.Clip(name.Value))
	} else if err != nil {
		return nil, r.errorf(name, "%w", err)
	}
	var texts []string
	for _, item := range items(value) {
		item = resolve(item)
		var parts []string
		for _, part := range items(item) {
			part = resolve(part)
			if part.Kind != yaml.ScalarNode || item != part && !isShapeKey(key) {
				return nil, r.errorf(name,
					"%s is nested too deeply: it takes a value, a list of values or a list of shapes", key)
			}
			parts = append(parts, part.Value)
		}
		if item.Kind == yaml.SequenceNode {
			texts = append(texts, shapeOf(parts))
		} else {
			texts = append(texts, item.Value)
		}
	}
	numbers := isShapeKey(key) && value.Kind == yaml.SequenceNode && len(texts) > 0 &&
		!slices.ContainsFunc(texts, func(text string) bool { return !isNumberOrRange(text) })
	if numbers && inCase {
		texts = []string{shapeOf(texts)}
	}
	one, err := newSetting(key, r.where(name), texts...)
	if err != nil {
		return nil, err
	}
	if numbers && !inCase && !rising(texts) {
		one.bare = texts // An axis rises. This is more likely a shape in the wrong place.
	}
	r.values += one.size
	if r.values > maxSpelledOut {
		return nil, r.tooManyValues(value)
	}
	return one, nil
}

func isNumberOrRange(text string) bool { return strings.Trim(text, "0123456789.:pow") == "" }

// shapeOf spells a list of numbers as one shape.
func shapeOf(numbers []string) string {
	if len(numbers) == 1 && isNumberOrRange(numbers[0]) {
		return oneTuple(numbers[0])
	}
	return strings.Join(numbers, "x")
}

// rising is false for plain numbers that are not in rising order.
func rising(texts []string) bool {
	last := int64(-1)
	for _, text := range texts {
		n, err := strconv.ParseInt(text, 10, 64)
		if err == nil && n <= last {
			return false
		}
		last = n
	}
	return true
}
