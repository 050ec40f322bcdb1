package python

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/internal/usererr"
)

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

// fakeTorch makes a package that tells its version, and cannot be imported.
func fakeTorch(t *testing.T, site, version string) {
	write(t, site+"/torch/__init__.py", "raise SystemExit('imported')")
	write(t, site+"/torch/version.py", "__all__ = ['__version__']\n__version__ = '"+version+"'\ncuda: Optional[str] = '12.8'\n")
}

func find(t *testing.T, flag string) Env {
	t.Helper()
	env, err := Find(flag)
	if err != nil {
		t.Fatal(err)
	}
	return env
}

func TestRealEnvironments(t *testing.T) {
	for release, want := range map[string]string{"1.13": "1.13.1", "2.10": "2.10.0"} {
		prefix := testenv.Prefix(t, "torch-"+release)
		env := find(t, prefix)
		if env.Torch != want || env.TorchCUDA != "" || env.Prefix != prefix || !slices.Contains(env.SitePackages, filepath.Dir(env.TorchDir)) {
			t.Errorf("%+v", env)
		}
	}
}

func TestFindsTheTorchThatImportWould(t *testing.T) {
	base := testenv.Python(t, "2.10")
	dir := filepath.Join(t.TempDir(), "my [env] é")
	if output, err := exec.Command(base, "-m", "venv", "--without-pip", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	site := dir + "/lib/python3.12/site-packages"
	work := t.TempDir()
	fakeTorch(t, work, "0.1")
	t.Chdir(work)
	if env := find(t, dir); env.Torch != "" || env.Prefix != dir || env.Path != dir+"/bin/python3" {
		t.Errorf("an empty venv sees neither its base's PyTorch nor the working folder's: %+v", env)
	}

	fakeTorch(t, dir+"/checkout", "2.11.0a0+git1a2b3c")
	write(t, site+"/editable.pth", dir+"/checkout\nimport sys; print('a start-up hook speaks')\n")
	if env := find(t, dir); env.Torch != "2.11.0a0+git1a2b3c" {
		t.Errorf("editable: %+v", env)
	}
	fakeTorch(t, site, "2.9.1+cu128")
	if env := find(t, dir); env.Torch != "2.9.1+cu128" || env.TorchCUDA != "12.8" {
		t.Errorf("wheel: %+v", env)
	}

	t.Setenv("PYTHONUSERBASE", dir)
	if env := find(t, base); env.Torch != "2.9.1+cu128" {
		t.Errorf("the user's site comes before the prefix's: %+v", env)
	}
}

func TestOrderOfChoice(t *testing.T) {
	old, current := testenv.Python(t, "1.13"), testenv.Python(t, "2.10")
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	t.Setenv("CONVCLIFF_PYTHON", "")
	if env := find(t, ""); env.Path != "" {
		t.Errorf("no Python: %+v", env)
	}
	write(t, bin+"/python3", "#!/bin/sh\necho 'pyenv: version 3.99 is not installed' >&2; exit 1")
	write(t, bin+"/python", "#!/bin/sh\nexec '"+old+`' "$@"`)
	if env := find(t, ""); env.Torch != "1.13.1" || env.Path != bin+"/python" {
		t.Errorf("a broken shim, then a working one: %+v", env)
	}
	t.Setenv("CONVCLIFF_PYTHON", current)
	if find(t, "").Torch != "2.10.0" || find(t, old).Torch != "1.13.1" || find(t, "none").Path != "" {
		t.Error("the flag must beat the variable, which beats PATH")
	}

	for name, want := range map[string]string{
		"python3": "3.99 is not installed", "python9": "no such program", bin: "no bin/python",
		write(t, bin+"/quiet", "#!/bin/sh\n"): "does not answer as Python 3",
	} {
		if _, err := Find(name); !usererr.IsBad(err) || !strings.Contains(err.Error(), "--python "+name) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

func TestPyenvShimIsPassedOver(t *testing.T) {
	root, work := t.TempDir(), t.TempDir()
	shim := write(t, root+"/shims/python3", "#!/bin/sh\nexport PYENV_ROOT=x\n")
	for _, version := range []string{"3.9.1", "3.12.0", "unet"} {
		write(t, root+"/versions/"+version+"/bin/python3", "")
	}
	t.Setenv("PYENV_DIR", "")
	t.Setenv("PYENV_VERSION", "")
	t.Chdir(filepath.Dir(write(t, work+"/project/src/a.py", "")))
	want := func(path string) {
		t.Helper()
		if got := pastShim(shim); got != path {
			t.Errorf("got %s, want %s", got, path)
		}
	}
	want(shim)
	write(t, root+"/version", "3.9.1\n")
	want(root + "/versions/3.9.1/bin/python3")
	write(t, work+"/project/.python-version", "unet\n3.9.1\n")
	want(root + "/versions/unet/bin/python3")
	for version, path := range map[string]string{"3.12.0:unet": root + "/versions/3.12.0/bin/python3", "3.12": shim, "system": shim, "../versions/unet": shim} {
		t.Setenv("PYENV_VERSION", version)
		want(path)
	}
}

func BenchmarkFind(b *testing.B) {
	path := testenv.Python(b, "2.10")
	for b.Loop() {
		if _, err := Find(path); err != nil {
			b.Fatal(err)
		}
	}
}
