package logs

import (
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
)

// maxEvent is the most of a trace that is held at once: one event, or one string outside the events.
const maxEvent = 16 * units.MiB

// readTrace gives each event and each card of a trace to its reader. A trace may be all on one line.
func readTrace(text io.Reader, name string) (*Log, error) {
	t := newTally(traceFormat)
	s := &traceSplitter{text: text, name: name, tally: t, reader: newTraceReader(t)}
	s.decoder = jsontext.NewDecoder(s, lenientJSON)
	err := s.split()
	if syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err); isSyntax {
		t.log.IsPartial = true
		t.warn(fmt.Sprintf("its JSON is cut short or damaged at byte %d, and nothing after that is read",
			syntax.ByteOffset))
	} else if s.err != nil {
		return nil, s.err
	} else if err != nil {
		return nil, err
	}
	s.reader.end()
	return t.finish(name)
}

type traceSplitter struct {
	text    io.Reader
	name    string
	tally   *tally
	reader  *traceReader
	decoder *jsontext.Decoder
	read    int64 // how much the decoder has been given
	err     error // why Read failed, without the words that the decoder adds
}

// Read feeds the decoder, and keeps it from holding more than maxEvent.
func (s *traceSplitter) Read(p []byte) (int, error) {
	room := maxEvent - (s.read - s.decoder.InputOffset())
	if room <= 0 {
		s.err = usererr.Errorf("%s has an event longer than the limit of %s", s.name, units.Bytes(maxEvent))
		return 0, s.err
	}
	n, err := s.text.Read(p[:min(int64(len(p)), room)])
	s.read += int64(n)
	if !errors.Is(err, io.EOF) {
		s.err = err
	}
	return n, err
}

// split reads to the end of the text, which may be several traces joined.
func (s *traceSplitter) split() error {
	for {
		// Only the outermost object's keys are looked at. All else passes a token at a time.
		depth := s.decoder.StackDepth()
		if depth == 0 && s.decoder.PeekKind() == '[' {
			if err := s.splitList(); err != nil {
				return err
			}
			continue
		}
		token, err := s.decoder.ReadToken()
		if errors.Is(err, io.EOF) && depth == 0 {
			return nil
		} else if err != nil {
			return err
		}
		if depth != 1 || token.Kind() != '"' {
			continue
		}
		key := token.String()
		if key == "cuda_runtime_version" && s.decoder.PeekKind() == '0' {
			if token, err = s.decoder.ReadToken(); err != nil {
				return err
			}
			s.reader.takeCUDA(token.String())
		}
		if (key == "traceEvents" || key == "deviceProperties") && s.decoder.PeekKind() == '[' {
			if err := s.splitList(); err != nil {
				return err
			}
		}
	}
}

func (s *traceSplitter) splitList() error {
	s.reader.startList()
	_, err := s.decoder.ReadToken()
	for err == nil && s.decoder.PeekKind() != ']' {
		var item jsontext.Value
		item, err = s.decoder.ReadValue()
		if err == nil {
			s.reader.take(item)
		}
		if s.tally.isOverLimit {
			return tooMany(s.name)
		}
	}
	if err != nil {
		return err
	}
	_, err = s.decoder.ReadToken()
	return err
}
