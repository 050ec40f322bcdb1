package intake

import "github.com/convcliff/convcliff/results"

// Tables opens results files, and keeps them open until Close.
type Tables struct {
	results.Reading
	// Warn is told what was wrong with the files, even if they are then refused.
	Warn func(texts ...string)

	opened []*results.Table
}

// Open merges files into a table, which has at least one row.
func (t *Tables) Open(paths ...string) (*results.Table, error) {
	table, warnings, err := results.Open(t.Reading, paths...)
	t.Warn(warnings...)
	if err == nil {
		t.opened = append(t.opened, table)
	}
	return table, err
}

// Match pairs the records of any number of files by a key. With no key, it pairs the first file's with the rest's.
func (t *Tables) Match(key string, paths []string) (*results.Matching, error) {
	if key != "" {
		table, err := t.Open(paths...)
		if err != nil {
			return nil, err
		}
		return results.MatchBy(table, key)
	}
	before, err := t.Open(paths[0])
	if err != nil {
		return nil, err
	}
	after, err := t.Open(paths[1:]...)
	if err != nil {
		return nil, err
	}
	return results.Match(before, after)
}

// Close closes the files. They were only read, so nothing can be lost.
func (t *Tables) Close() {
	for _, table := range t.opened {
		_ = table.Close()
	}
}
