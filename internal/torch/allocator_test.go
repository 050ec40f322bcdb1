package torch

import (
	"flag"
	"fmt"
	"math"
	"os"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/convcliff/convcliff/internal/units"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// The figures are those of PyTorch's own allocator; see testdata/traces/churn.py.
func TestAllocatorIsTheRealOne(t *testing.T) {
	var a allocator
	a.reset(&Env{Capacity: 256 * units.MiB}, &defaultSettings)
	blocks, failures := map[int64]ref{}, 0
	for i, line := range readLines(t, "testdata/traces/churn.txt") {
		var action string
		var argument, allocated, reserved int64
		if _, err := fmt.Sscan(line, &action, &argument, &allocated, &reserved); err != nil {
			t.Fatal(err)
		}
		fits := true
		if action == "free" {
			a.free(blocks[argument])
		} else if blocks[int64(i)], fits = a.alloc(argument, false); !fits {
			failures++
		}
		if fits == (action == "oom") || a.allocated.bytes() != allocated || a.reserved.bytes() != reserved {
			t.Fatalf("line %d, %s: fits %v with %d allocated and %d reserved", i, line, fits, a.allocated.bytes(), a.reserved.bytes())
		}
	}
	if failures == 0 {
		t.Error("memory never ran out")
	}
}

func TestLedgerAccountsForEveryByte(t *testing.T) {
	env := newEnv(t, "2.10")
	rapid.Check(t, func(t *rapid.T) {
		env.Capacity = rapid.Int64Range(0, 400*units.MiB).Draw(t, "capacity")
		l := NewLedger(env)
		var live []ID
		var peak int64
		t.Repeat(map[string]func(*rapid.T){
			"alloc": func(t *rapid.T) {
				bytes := rapid.Int64Range(0, 1<<rapid.IntRange(9, 26).Draw(t, "bits")).Draw(t, "bytes")
				before := l.Allocated()
				live = append(live, l.Alloc("x", Output, bytes))
				if extra := l.Allocated() - before - roundUp(bytes, 512); extra < 0 || extra > units.MiB || bytes <= units.MiB && extra != 0 {
					t.Fatalf("%d bytes were charged %d extra", bytes, extra)
				}
			},
			"free": func(t *rapid.T) {
				if len(live) == 0 {
					t.Skip()
				}
				l.Free(rapid.SampledFrom(live).Draw(t, "id")) // Perhaps twice, which is harmless.
			},
			"empty": func(*rapid.T) { l.EmptyCache() },
			"": func(t *rapid.T) {
				var cached int64
				for _, pool := range l.heap.pools {
					for i, r := range pool {
						b := &l.heap.blocks[r]
						cached += b.size
						if !b.free || l.heap.blocks[b.prev].free || l.heap.blocks[b.next].free || l.heap.search(pool, b) != i {
							t.Fatalf("cached block %+v is not free, merged and in order", b)
						}
					}
				}
				peak = max(peak, l.Allocated())
				if l.Allocated()+cached != l.Reserved() || l.Peak() != peak || (l.Failure() != nil) != (l.PeakReserved() > env.Capacity) {
					t.Fatalf("allocated %d, cached %d, reserved %d, peak %d, failure %v", l.Allocated(), cached, l.Reserved(), l.Peak(), l.Failure())
				}
			},
		})
		for _, id := range live {
			l.Free(id)
		}
		if l.EmptyCache(); l.Allocated() != 0 || l.Reserved() != 0 {
			t.Fatalf("%d allocated and %d reserved with nothing alive", l.Allocated(), l.Reserved())
		}
	})
}

func TestBulkIsOneByOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.Int64Range(1, 300).Draw(t, "count")
		bytes := rapid.Int64Range(1, 1<<rapid.IntRange(9, 26).Draw(t, "bits")).Draw(t, "bytes")
		var bulk, single allocator
		bulk.reset(&Env{Capacity: Unlimited}, &defaultSettings)
		single.reset(&Env{Capacity: Unlimited}, &defaultSettings)
		bulk.allocBulk(count, bytes)
		for range count {
			single.alloc(bytes, true)
		}
		if bulk.allocated != single.allocated || bulk.reserved != single.reserved {
			t.Fatalf("at once %v of %v, one by one %v of %v", bulk.allocated, bulk.reserved, single.allocated, single.reserved)
		}
	})
}

func TestLedgerGoesOnPastInt64(t *testing.T) {
	l := NewLedger(newEnv(t, "2.10"))
	l.Alloc("kept", Input, 1000)
	first, second := l.Alloc("first", Output, math.MaxInt64), l.Alloc("second", Output, math.MaxInt64-7)
	l.Free(first)
	l.Free(second)
	want := Failure{Allocation: "first", Index: 1, Requested: math.MaxInt64, Allocated: 1024}
	if l.Allocated() != 1024 || l.Peak() != math.MaxInt64 || !l.AtLeast() || *l.Failure() != want {
		t.Errorf("allocated %d, peak %d, failure %+v", l.Allocated(), l.Peak(), l.Failure())
	}
	if l.ResetPeak(); l.Peak() != 1024 {
		t.Errorf("peak %d after its reset", l.Peak())
	}
}

func TestTriedToAllocate(t *testing.T) {
	for bytes, want := range map[int64]string{
		0: "0 bytes", 1: "2.00 MiB", units.MiB: "2.00 MiB", units.MiB + 1: "20.00 MiB", 10*units.MiB - 512: "20.00 MiB",
		10*units.MiB - 511: "10.00 MiB", 10*units.MiB + 1: "12.00 MiB", units.GiB: "1024.00 MiB", units.GiB + 1: "1.00 GiB",
		1 << 50: "1048576.00 GiB",
	} {
		if got := formatSize(Request(bytes)); got != want {
			t.Errorf("%d bytes: %s, want %s", bytes, got, want)
		}
	}
	if got := formatSize(1024) + ", " + formatSize(units.MiB); got != "1024 bytes, 1024.00 KiB" {
		t.Error(got)
	}
}

func BenchmarkLedger(b *testing.B) {
	l := NewLedger(newEnv(b, "2.10"))
	var ring [1000]ID
	for i := 0; b.Loop(); i++ {
		if i%500_000 == 0 {
			l, ring = NewLedger(l.env), [1000]ID{}
		}
		l.Free(ring[i*7%len(ring)])
		ring[i*7%len(ring)] = l.Alloc("x", Output, int64(i%997)<<(i%17))
	}
}

// formatSize spells a size as PyTorch's out-of-memory message does: "110.16 GiB", "1024.00 MiB".
func formatSize(bytes int64) string {
	unit, name := float64(units.GiB), " GiB"
	switch {
	case bytes <= units.KiB:
		return strconv.FormatInt(bytes, 10) + " bytes"
	case bytes <= units.MiB:
		unit, name = units.KiB, " KiB"
	case bytes <= units.GiB:
		unit, name = units.MiB, " MiB"
	}
	return strconv.FormatFloat(float64(bytes)/unit, 'f', 2, 64) + name
}

func TestPinnedIsWhatEmptyingTheCacheLeaves(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		l := NewLedger(newEnv(t, "2.10"))
		for _, bytes := range rapid.SliceOf(rapid.Int64Range(1, 1<<26)).Draw(rt, "sizes") {
			l.Alloc("buffer", Input, bytes)
			l.Free(ID(rapid.IntRange(0, l.Len()).Draw(rt, "freed")))
		}
		pinned := l.heap.pinned()
		if l.EmptyCache(); pinned != l.Reserved() || l.PeakPinned() < l.Peak() || l.PeakPinned() > l.PeakReserved() {
			rt.Errorf("%d B were pinned, at most %d, and %d stay reserved", pinned, l.PeakPinned(), l.Reserved())
		}
	})
}
