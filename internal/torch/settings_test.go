package torch

import (
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/warning"
)

// churn repeats the actions of testdata/probes/settings.py, and returns their checksum.
func churn(l *Ledger) string {
	state := int64(1)
	below := func(limit int) int {
		state = state * 48271 % 2147483647
		return int(state) % limit
	}
	var alive []ref
	sum := crc32.NewIEEE()
	for range 3000 {
		outcome := "ok"
		switch dice := below(100); {
		case dice == 0:
			l.EmptyCache()
		case dice < 50 && len(alive) > 0:
			at := below(len(alive))
			l.heap.free(alive[at])
			alive = slices.Delete(alive, at, at+1)
		default:
			if r, fits := l.heap.alloc(int64(1+below(1<<(17+below(11)))), false); fits {
				alive = append(alive, r)
			} else {
				outcome = "oom"
			}
		}
		fmt.Fprintln(sum, outcome, l.Allocated(), l.Reserved())
	}
	return fmt.Sprintf("%08x", sum.Sum32())
}

// probed calls check with each answer of a table in testdata/probes, whose columns are releases.
func probed(t *testing.T, name string, check func(env Env, question, answer string)) {
	lines := readLines(t, "testdata/probes/"+name)
	versions := strings.Fields(lines[0])
	for _, line := range lines[1:] {
		question, answers, _ := strings.Cut(line, "|")
		for i, answer := range strings.Fields(answers) {
			check(newEnv(t, versions[i]), question, answer)
		}
	}
}

func TestSettingsActAsInTheRealAllocator(t *testing.T) {
	probed(t, "settings.txt", func(env Env, question, want string) {
		variables, fraction := map[string]string{}, 1.0
		for part := range strings.SplitSeq(question, ";") {
			switch name, value, isNamed := strings.Cut(part, "="); {
			case !isNamed:
				variables["PYTORCH_CUDA_ALLOC_CONF"] = part
			case name == "fraction":
				fraction, _ = strconv.ParseFloat(value, 64)
			default:
				variables[name] = value
			}
		}
		var err error
		if text := env.Release.AllocatorIn(variables); text != "" {
			env.Allocator, err = NormalizeAllocator(text)
		}
		env.Capacity, env.Total = 512*units.MiB, 512*units.MiB
		l := NewLedger(env)
		l.Free(l.Alloc("the first tensor", Output, 4))
		if fraction < 1 {
			l.SetMemoryFraction(fraction)
		}
		got := churn(l)
		if err != nil || len(l.ignored) > 0 && !strings.Contains(l.ignored[0].Text, "not replayed") {
			got = "refused"
		}
		if got != want {
			t.Errorf("%s under %s: %s, want %s", question, env.Release.Version, got, want)
		}
	})
}

func TestIgnoredSettingsAreNamed(t *testing.T) {
	for _, c := range []struct{ release, settings, code, text string }{
		{"2.10", "expandable_segments:True,pinned_num_register_threads:8", "", ""},
		{"2.0", "expandable_segments:True", warning.AllocatorIgnored, "2.0.1 lacks the allocator's setting expandable_segments"},
		{"2.10", "expandable_segment:True", warning.AllocatorIgnored, "lacks the allocator's setting expandable_segment,"},
		{"2.10", "backend:cudaMallocAsync", warning.AllocatorIgnored, "backend:cudaMallocAsync is not replayed"},
		{"2.10", "garbage_collection_threshold:0.6", warning.OptionIgnored, "sets its memory fraction"},
		{None, "max_split_size_mb:64", warning.OptionIgnored, "bare cuDNN"},
	} {
		env := newEnv(t, c.release)
		env.Allocator = c.settings
		warnings := Run(newCase(t, "in_channels=4 out_channels=4 size=8x8 kernel=3"), env, workspaces(0)).Warnings
		texts, codes := warnings.Texts(), each.Map(warnings, func(w warning.Warning) string { return w.Code })
		if strings.Join(codes, "") != c.code || !strings.Contains(strings.Join(texts, ""), c.text) {
			t.Errorf("%s under %s: %q %q", c.settings, c.release, codes, texts)
		}
	}
}

func TestRoundingChangesTheRequest(t *testing.T) {
	env := newEnv(t, "2.10")
	env.Allocator, env.Capacity = "roundup_power2_divisions:2", units.GiB
	l := NewLedger(env)
	id := l.Alloc("x", Output, 1100*units.MiB)
	if want := int64(1536 * units.MiB); l.Failure().Requested != want || l.Allocation(id).Request() != want {
		t.Errorf("%+v, and a request of %d", l.Failure(), l.Allocation(id).Request())
	}
}

// The real allocator stops at a failure. The ledger goes on, even past int64.
func TestEverySettingGivesAllBackAfterAFailure(t *testing.T) {
	env := newEnv(t, "2.10")
	rapid.Check(t, func(t *rapid.T) {
		env.Allocator = rapid.SampledFrom([]string{"expandable_segments:True", "max_split_size_mb:20",
			"roundup_power2_divisions:2", "expandable_segments:True,max_split_size_mb:32"}).Draw(t, "settings")
		env.Capacity = rapid.SampledFrom([]int64{0, 100 * units.MiB, Unlimited}).Draw(t, "capacity")
		l := NewLedger(env)
		for range 60 {
			most := int64(math.MaxInt64) >> rapid.SampledFrom([]int{0, 3, 4, 36, 38, 42}).Draw(t, "shift")
			l.Alloc("x", Output, rapid.Int64Range(1, most).Draw(t, "bytes"))
			l.Free(ID(rapid.IntRange(0, l.Len()).Draw(t, "freed")))
			if l.Allocated() > l.Reserved() {
				t.Fatalf("%d allocated of %d reserved", l.Allocated(), l.Reserved())
			}
		}
		for id := range l.Len() {
			l.Free(ID(id + 1))
		}
		l.EmptyCache()
		if l.Allocated() != 0 || l.Reserved() != 0 {
			t.Fatalf("%d allocated and %d reserved with nothing alive", l.Allocated(), l.Reserved())
		}
	})
}
