package input

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"

	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
)

// Results and timelines have no limit on their length, so a small gzip file could keep a reader
// busy for hours. Each packingWindow of text must therefore come from at least 1/maxPacking as many
// packed bytes. Real files pack well under that; one byte or one short line repeated packs over it.
const (
	maxPacking    = 250
	packingWindow = 4 * units.MiB
)

const gzipMagic = "\x1f\x8b"

// unpacked returns r, or what it unpacks to if it is gzip.
func unpacked(r io.Reader, name string) io.Reader {
	source := &counter{Reader: r}
	buffered := bufio.NewReaderSize(source, headSize)
	magic, _ := buffered.Peek(len(gzipMagic)) // A read error comes again with the first Read.
	if string(magic) != gzipMagic {
		return buffered
	}
	return &gzipReader{name: name, source: source, buffered: buffered}
}

type counter struct {
	io.Reader
	bytes int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.bytes += int64(n)
	return n, err
}

// A gzipReader unpacks a window at a time, and passes none of one on before it has been judged.
type gzipReader struct {
	name     string
	source   *counter
	buffered *bufio.Reader
	stream   *gzip.Reader
	window   bytes.Buffer
	err      error // what follows the window
}

func (g *gzipReader) Read(p []byte) (int, error) {
	if g.window.Len() == 0 && g.err == nil {
		g.err = g.fillWindow()
	}
	if g.window.Len() == 0 {
		return 0, g.err
	}
	return g.window.Read(p)
}

func (g *gzipReader) fillWindow() (err error) {
	if g.stream == nil {
		if g.stream, err = gzip.NewReader(g.buffered); err != nil {
			return g.explain(err)
		}
	}
	start := g.taken()
	if _, err := io.CopyN(&g.window, g.stream, packingWindow); err != nil {
		return g.explain(err)
	}
	if (g.taken()-start)*maxPacking < packingWindow {
		g.window.Reset()
		return usererr.Errorf("%s unpacks to more than the limit of %d times its size; if that is right, "+
			"unpack it with gunzip first", g.name, maxPacking)
	}
	return nil
}

// taken returns how many packed bytes have been used.
func (g *gzipReader) taken() int64 { return g.source.bytes - int64(g.buffered.Buffered()) }

// explain turns an error of the gzip format into bad input.
func (g *gzipReader) explain(err error) error {
	_, ofTheDisk := errors.AsType[*fs.PathError](err)
	switch {
	case errors.Is(err, io.EOF) || ofTheDisk:
		return err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return usererr.Errorf("%s is a gzip file that is cut short; `gunzip <` gives what is left of it", g.name)
	}
	return usererr.Errorf("%s is a gzip file that is damaged", g.name)
}
