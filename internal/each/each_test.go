package each

import (
	"fmt"
	"slices"
	"testing"
)

func TestLoops(t *testing.T) {
	items, odd := []int{3, 1, 2, 3}, func(n int) bool { return n%2 == 1 }
	runs := slices.Collect(Run(items, func(a, b int) bool { return odd(a) == odd(b) }))
	got := fmt.Sprint(Map(items, odd), Keep(items, odd), Group(items, odd), runs, Distinct(items, odd))
	if want := "[true true false true] [3 1 3] [[3 1 3] [2]] [[3 1] [2] [3]] [3 2]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if Find(items, odd) != &items[0] || Find(items[2:3], odd) != nil || Map(nil, odd) == nil || Keep(nil, odd) != nil {
		t.Error("a pointer or an empty list is wrong")
	}
	if got := WithNew(items[:2], 1, 5, 5); !slices.Equal(got, []int{3, 1, 5}) || items[2] != 2 {
		t.Errorf("got %v, and left the list as %v", got, items)
	}
}
