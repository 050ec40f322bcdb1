package private

import (
	"encoding/json"
	"testing"
)

func check(t *testing.T, share func(string) string, table map[string]string) {
	t.Helper()
	for text, want := range table {
		if want == "" {
			want = text
		}
		if got := share(text); got != want || share(got) != got {
			t.Errorf("%q gives %q and then %q, want %q", text, got, share(got), want)
		}
	}
}

func TestPaths(t *testing.T) {
	t.Setenv("HOME", "/home/alice")
	check(t, Text, map[string]string{
		`cannot open "/opt/env/lib/libcudnn.so.9": gone`: `cannot open "…/libcudnn.so.9": gone`,
		`path=C:\Users\bob\x.dll`:                        `path=…/x.dll`,
		`on \\server\share\x.pt`:                         `on …/x.pt`,
		"/mnt/My Data (old)/net.py:3, /a/b.py and c/d":   "…/net.py:3, …/b.py and c/d",
		"in /home/alice, ~/runs/a and `/home/alice/b/c`": "in ~, …/a and `…/c`",
		"sqlite:////srv/ml/a.db file:///srv/ml/b":        "…/a.db …/b",
		"POST https://bob:pw@hub.example/api?token=x, y": "POST https://hub.example/api?…, y",

		"1/2 of dgrad/wgrad, a // b / c": "", "https://github.com/pytorch/pytorch/issues/1": "",
		"models/unet.py:12 in /dev/shm": "", `print("a\nb\n")`: "", "</script><b>": "",
	})
}

func TestArguments(t *testing.T) {
	t.Cleanup(func() { known.lines, known.values = nil, nil })
	const typed = `/srv/p/train.py --hf-token hunter2 --data=/data/patients/smith --mode train -b 4096 -pglued --fast ` +
		`--dtype fp16 --device cuda --freeze encoder 'two words' db.url=postgres://db/ward --config unet.py`
	Command(typed)
	Command("torchrun --rdzv-id job7 -m pkg.run x.py")
	Expression(`net.py:Net(64, weights='secret.pt', name="b")`)
	check(t, Text, map[string]string{
		typed + ": 2 steps": "…/train.py --hf-token … --data=… --mode … -b … … --fast --dtype … --device … --freeze … " +
			"… … --config …: 2 steps",
		"torchrun --rdzv-id job7 -m pkg.run x.py":                "torchrun --rdzv-id … -m pkg.run …",
		`net.py:Net(64, weights='secret.pt', name="b")`:          "net.py:Net(64, weights=…, name=…)",
		"bad login hunter2, with two words":                      "bad login …, with …",
		"was not kept: smith, out/smith/a, smith_0.pt and train": "was not kept: …, out/…/a, …_0.pt and …",
		"/data/patients/smith/scans/1.nii in postgres://db/ward": "…/1.nii in …",
		"held back: POST hub.example/api/smith/commit":           "held back: POST hub.example/api/…/commit",
		"KeyError('glued')":                                      "KeyError('…')",

		"fp16": "", "train.py:12": "", "unet.py:3": "", "train/loop.py:3": "", "Net.encoder.conv": "",
		`torch.autocast("cuda")`: "", "Conv3d(4096, 4096, 3) in fp16, which must train": "",
	})
	check(t, Message, map[string]string{"train.py:3: no patient smith at 4096": "train.py:3: no patient … at …"})
}

func TestJSON(t *testing.T) {
	data, _ := json.Marshal(map[string]any{"a": []any{`"/x/y/<z>"`, 1, `\`, ""}, "b": "/p/q"})
	if got := string(JSON(data)); got != `{"a":["\"…/\u003cz\u003e\"",1,"\\",""],"b":"…/q"}` {
		t.Errorf("got %s", got)
	}
}
