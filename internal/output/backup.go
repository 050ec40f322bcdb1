package output

import (
	"errors"
	"fmt"
	"os"
)

// A Backup holds old files aside while their replacements, which are written bit by bit, get under way.
type Backup struct {
	moved map[string]string // where each file is meanwhile
}

// SetAside moves each plain file that exists out of the way. Call Restore or Discard afterwards.
func SetAside(paths ...string) (*Backup, error) {
	b := &Backup{moved: map[string]string{}}
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		final := behindLinks(path)
		hidden := hiddenBeside(final)
		if err := os.Rename(final, hidden); err != nil {
			return nil, errors.Join(fmt.Errorf("cannot replace %s: %w", path, errors.Unwrap(err)), b.Restore())
		}
		b.moved[final] = hidden
	}
	return b, nil
}

// Restore puts the old files back, over their replacements. It does nothing after Discard, or for a nil Backup.
func (b *Backup) Restore() error {
	return b.end(func(final, hidden string) error { return os.Rename(hidden, final) })
}

// Discard deletes the old files. It does nothing after Restore, or for a nil Backup.
func (b *Backup) Discard() error {
	return b.end(func(_, hidden string) error { return os.Remove(hidden) })
}

func (b *Backup) end(action func(final, hidden string) error) (err error) {
	if b == nil {
		return nil
	}
	for final, hidden := range b.moved {
		err = errors.Join(err, action(final, hidden))
	}
	clear(b.moved)
	return err
}
