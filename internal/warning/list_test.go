package warning

import (
	"encoding/json"
	"testing"
)

func TestNotesAreNeverNullAndNeverRepeat(t *testing.T) {
	var l List
	if l.Texts() == nil || l.Doubts() == nil {
		t.Error("an empty list gives nil")
	}
	var n Notes
	check := func(want string) {
		t.Helper()
		if got, err := json.Marshal(n); err != nil || string(got) != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
	check(`{"warnings":[],"unchecked":[]}`)
	l.Add(Throttled, "hot")
	l.Add(Other, "hot")
	l.AddDoubt("%d unknown", 2)
	n.Take(l)
	n.Take(l)
	check(`{"warnings":["hot"],"unchecked":["2 unknown"]}`)
}
