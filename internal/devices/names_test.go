package devices

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
)

func TestEveryCardComesBackFromItsNames(t *testing.T) {
	for _, c := range builtIn() {
		p := c.profile
		live, err := FromCuDNN(append(p.CuDNNJSON(), 0))
		if load(t, p.Name) != p || err != nil || live.Name != p.Name {
			t.Errorf("%s is not found by its name, or is called %s when live: %v", p.Name, live.Name, err)
		}
		for _, name := range append(c.ownNames(), p.GPU) {
			if !slices.ContainsFunc(cardsCalled(name), func(found card) bool { return found.profile == p }) {
				t.Errorf("%q does not find %s", name, p.Name)
			}
		}
		if family, _ := familyOf(strings.Join(spellingOf(p.GPU).words, " ")); family != p.Architecture() {
			t.Errorf("by its name, %s has capability %s", p.GPU, family.Capability())
		}
	}
}

func TestOnlySizesOfOneModelShareAName(t *testing.T) {
	for key, cards := range cardsByKey() {
		for _, c := range cards[1:] {
			sameModel := spellingOf(c.profile.Name).model() == spellingOf(cards[0].profile.Name).model()
			if !sameModel || c.sizeGB == cards[0].sizeGB {
				t.Errorf("%q means %s", key, joinNames(cards))
			}
		}
	}
}

func TestSpellings(t *testing.T) {
	for want, names := range map[string][]string{
		"a100-80gb": {"a100", "a10080", "NVIDIA A100 80GB PCIe", "a10080gbpcie", "A100 SXM 80 GB", "a100-sxm4-80gb"},
		"a100-40gb": {"A100 40GB", "a100_40g", "a100-40", "a100-40GiB", "NVIDIA A100-PCIE-40GB", "a100pcie40"},
		"v100-16gb": {"Tesla V100-PCIE-16GB", "v100-sxm2-16", "v10016g"},
		"v100-32gb": {"v100", "Tesla V100-PCIE-32GB"},
		"h100-80gb": {"H100", "h100sxm", "H100-SXM5", "h10080gbhbm3", "NVIDIA H100 Tensor Core GPU", "H100 SXM5 80GB"},
		"h100-pcie": {"NVIDIA H100 PCIe", "H100 80GB PCIe 5.0 x16", "h100-pcie-80gb"},
		"h100-nvl":  {"NVIDIA H100 NVL 94GB"},
		"h20":       {"NVIDIA H20", "H20 96GB"},
		"h20-141gb": {"NVIDIA H20-3e", "h20-141gb"},
		"gh200":     {"GH200", "NVIDIA GH200 120GB", "gh200-96gb", "GH200 Grace Hopper Superchip"},
		"a800":      {"NVIDIA A800 80GB PCIe", "a800-80gb"},
		"b300":      {"B300", "NVIDIA B300 SXM6 AC"},
		"l4":        {"L4", "NVIDIA L4 24GB"},
		"l40":       {"L40"},
		"a10g":      {"A10G", "NVIDIA A10G"},
		"rtx-3090":  {"3090", "GeForce RTX 3090", "EVGA GeForce RTX 3090 FTW3 Ultra Gaming, 24GB GDDR6X"},
		"rtx-4090":  {"rtx4090", "NVIDIA® GeForce RTX™ 4090 Founders Edition", " 4090\n", "rtx-4090-24gb"},

		"rtx-3060-12gb":     {"NVIDIA GeForce RTX 3060-12gb", "MSI GeForce RTX 3060 Ventus 2X 12G OC", "306012gb"},
		"rtx-4060-ti-16gb":  {"RTX 4060Ti 16 GB", "rtx4060ti16gb"},
		"rtx-4070-ti-super": {"ASUS TUF Gaming GeForce RTX 4070 Ti SUPER OC Edition 16GB 256-bit PCI Express 4.0"},
		"rtx-4090-d":        {"RTX 4090D"},
		"rtx-a6000":         {"A6000", "PNY NVIDIA RTX A6000 48GB"},
		"rtx-6000-ada":      {"6000 Ada", "RTX 6000 Ada Lovelace"},
		"rtx-pro-6000": {"RTX PRO 6000", "NVIDIA RTX PRO 6000 Blackwell Server Edition",
			"NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition"},
	} {
		for _, name := range names {
			got, err := Load(name)
			if got.Name != want {
				t.Errorf("%q is %q, want %s: %v", name, got.Name, want, err)
			}
		}
	}
}

func TestNamesThatAreRefused(t *testing.T) {
	for name, want := range map[string]string{
		"NVIDIA GeForce RTX 3060": "several sizes; write rtx-3060-8gb or rtx-3060-12gb",
		"A100 PCIe":               "several sizes; write a100-40gb or a100-80gb",

		"NVIDIA GeForce RTX 4090 Laptop GPU": "a laptop part",
		"GeForce RTX 2070 with Max-Q Design": "a laptop part",
		"RTX 3080 Ti Mobile 16GB":            "sm86-16gb",
		"4070M":                              "a laptop part",
		"RTX 4070 笔记本":                       "unknown device",
		"ASUS ROG Strix G16 RTX 4070":        "unknown device",
		"NVIDIA A10-12Q":                     "unknown device",

		"a100-80bg":           `did you mean "a100-80gb"?`,
		"a10O-80gb":           `did you mean "a100-80gb"?`,
		"RTX 4090 48GB":       "sm89-48gb",
		"L2":                  `"L2"; give its compute capability, which by its name is 8.9 (Ada)`,
		"A16":                 `"A16"; give its compute capability, which by its name is 8.6`,
		"RTX 3050":            `"RTX 3050"; give its compute capability, which by its name is 8.6`,
		"RTX 2050":            "is 8.6",
		"Quadro RTX 6000":     `6000"; give its compute capability, which by its name is 7.5`,
		"RTX 4000 Ada":        `Ada"; give its compute capability, which by its name is 8.9`,
		"k4":                  "`convcliff devices` lists",
		"":                    "`convcliff devices` lists",
		"NVIDIA":              "`convcliff devices` lists",
		"no.json":             "no such file",
		"sm86":                "after the capability give a size",
		"8.6:12":              "after the capability give a size",
		"sm86-12gb-lots":      "after the capability give a size",
		"sm86-1.2.3gb":        "is not a size",
		"sm86-12mb":           "from 1GiB to 4TiB",
		"sm86-12gb-0sms":      "from 1 to 1024",
		"sm86-2gb-1000sms":    "would take all of that memory",
		"sm87-32gb":           "capability 8.7 without a GPU (choose from 6.0,",
		"sm86-99999999999tib": "past the largest",
	} {
		got, err := Load(name)
		if !usererr.IsBad(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is %q, with the error %v; want %q", name, got.Name, err, want)
		}
	}
}

func TestAFileServesWhereItsNameIsNoOneCard(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, want := range map[string]string{"rtx-3060": "t4", "mine": "t4", "l4": "l4"} {
		err := os.WriteFile(name, load(t, "t4").File(), 0o644)
		if got := load(t, name).Name; err != nil || got != want {
			t.Errorf("%s is %s, want %s: %v", name, got, want, err)
		}
	}
}

func TestCapabilityAndSize(t *testing.T) {
	for _, want := range []struct {
		text, name          string
		deviceVer, sms      int
		total               int64
		assumed, aboutTotal string
	}{
		{"sm86-12gb", "sm86-12gb", 860, 46, 12e9, "the 46 SMs, L2 cache and clocks of rtx-3070", "11.18 GiB"},
		{"SM_120 16 GB", "sm120-16gb", 1200, 48, 16e9, "of rtx-5070", "is approximate"},
		{"8.6:12GiB", "sm86-12288mib", 860, 46, 12 * units.GiB, "of rtx-3070", ""},
		{"8.9:7.75GiB:24", "sm89-7936mib-24sms", 890, 24, 7936 * units.MiB, "have the L2 cache and clocks", ""},
		{"sm_90a-40192mib-60sms", "sm90-40192mib-60sms", 900, 60, 40192 * units.MiB, "of h100-80gb", ""},
	} {
		p := load(t, want.text)
		if p.Name != want.name || p.DeviceVer != want.deviceVer || p.SMs != want.sms || p.TotalBytes != want.total {
			t.Errorf("%s is %+v", want.text, p)
		}
		assumed := p.Assumptions()
		aboutTotal := strings.Join(assumed[1:], "")
		if !strings.Contains(assumed[0], want.assumed) || !strings.Contains(aboutTotal, want.aboutTotal) ||
			(aboutTotal == "") != (want.aboutTotal == "") {
			t.Errorf("%s assumes %q", want.text, assumed)
		}
	}
}

func TestTheNameOfACapabilityAndSizeLoadsTheSameProfile(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 300 {
		text := pick(plannableCapabilities()...) + pick(":", "-", " ") +
			pick("2", "8", "11.63", "12.0", "24.5", "1000") + pick("GB", "GiB", "g", " gb", "000MB", "000MiB") +
			pick("", ":28", "-108sms", " 016 SM")
		p, err := Load(text)
		if err != nil && strings.Contains(text, "000M") {
			continue // 11.63000MB is too small.
		}
		if err != nil || load(t, p.Name) != p || !validName.MatchString(p.Name) {
			t.Fatalf("%q is %+v, which its name does not load: %v", text, p, err)
		}
	}
}

func TestNameOf(t *testing.T) {
	for _, card := range []struct {
		gpu  string
		mib  int64
		want string
	}{
		{"NVIDIA A100 80GB PCIe", 81038, "a100-80gb"},
		{"A100-PCIE-40GB", 40536, "a100-40gb"},
		{"Tesla V100-PCIE-32GB", 32494, "v100-32gb"},
		{"GeForce RTX 3090", 24575, "rtx-3090"},
		{"NVIDIA H100 PCIe", 81008, "h100-pcie"},
		{"NVIDIA GeForce RTX 3060", 12044, "rtx-3060-12gb"},
		{"NVIDIA GeForce RTX 3060", 5938, "rtx-3060-5938mib"},
		{"NVIDIA GeForce RTX 4070 Laptop GPU", 7940, "rtx-4070-laptop-gpu"},
		{"NVIDIA GeForce RTX 3050", 7966, "rtx-3050"},
		{"NVIDIA A100-SXM4-80GB MIG 3g.40gb", 40192, "a100-80gb-mig-3g-40gb"},
		{"NVIDIA GeForce RTX 4090", 48519, "rtx-4090-48519mib"},
	} {
		got := NameOf(card.gpu, card.mib*units.MiB)
		p, err := Load(got)
		if got != card.want || err == nil && p.Name != got {
			t.Errorf("%s is %s, which loads %q; want %s", card.gpu, got, p.Name, card.want)
		}
	}
	p := load(t, "rtx-3060-12gb")
	if !p.Called("rtx-3060") || !p.Called(p.Name) || p.Called("rtx-3060-8gb") {
		t.Error("a live card answers to its profile's name and its own")
	}
}
