package trace

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/host/sandbox"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/cmdline"
	"github.com/convcliff/convcliff/internal/usererr"
)

// A Name points into Python code: net.py:Net, or torchvision.models:resnet50(num_classes=2).
type Name struct {
	Source     string `json:"source"` // a file, or a module
	Expression string `json:"expression"`
}

var moduleName = regexp.MustCompile(`^[\pL_][\pL\d_]*(\.[\pL_][\pL\d_]*)*$`)

// ParseName reads FILE:EXPRESSION or MODULE:EXPRESSION, and checks that a file exists.
func ParseName(text string) (*Name, error) {
	source, expression, _ := strings.Cut(text, ":")
	source = input.ExpandHome(strings.TrimSpace(source))
	expression = strings.TrimSpace(strings.TrimPrefix(expression, ":"))
	switch {
	case source == "" || expression == "":
		return nil, usererr.Errorf("%q must name a file or module and then what is in it, as in net.py:Net",
			phrase.Clip(text))
	case strings.HasSuffix(source, ".py"):
		if err := checkFile(source); err != nil {
			return nil, err
		}
	case !moduleName.MatchString(source):
		return nil, usererr.Errorf("%q is neither a .py file nor the name of a module", phrase.Clip(source))
	}
	return &Name{source, expression}, nil
}

func (n *Name) String() string { return n.Source + ":" + n.Expression }

func checkFile(path string) error {
	file, err := input.Open(path)
	if err != nil {
		return err
	}
	return file.Close()
}

// A Subject is what is traced: a model with its loss, or else a script.
type Subject struct {
	Model *Name `json:"model"`
	Loss  *Name `json:"loss"` // nil for the mean squared error
	// Script is a file, or "-m" and a module, followed by its arguments.
	Script []string `json:"script"`
	// Torchrun gives the script the environment of the first rank of a job.
	Torchrun bool `json:"torchrun"`
	// GPUs is how many the script sees, or 0 for one.
	GPUs int `json:"gpus"`
	// Python is the interpreter that the script's command line named, if it was not just the active one.
	Python string `json:"-"`
	// Sandbox says what the code may do outside its run. By default it may only download.
	Sandbox sandbox.Options `json:"-"`
}

var (
	pythonName       = regexp.MustCompile(`^python[\d.]*$`)
	processesPerNode = regexp.MustCompile(`--nproc[-_]per[-_]node[= ](\d{1,3})\b`)
)

// ParseScript reads a script's command line, which may start with python or torchrun.
func ParseScript(words []string) (Subject, error) {
	var s Subject
	if len(words) > 0 && (pythonName.MatchString(filepath.Base(words[0])) || words[0] == "torchrun") {
		s.Torchrun = words[0] == "torchrun"
		if strings.ContainsRune(words[0], os.PathSeparator) {
			s.Python = words[0]
		}
		start := slices.IndexFunc(words, func(word string) bool { return word == "-m" || strings.HasSuffix(word, ".py") })
		if start < 0 {
			return s, usererr.Errorf("%s is not followed by a .py file or by -m MODULE", words[0])
		}
		// The launcher's other options mean nothing to a trace.
		if count := processesPerNode.FindStringSubmatch(strings.Join(words[:start], " ")); count != nil {
			s.GPUs, _ = strconv.Atoi(count[1])
		}
		words = words[start:]
	}
	s.Script = words
	switch {
	case len(words) == 0 || words[0] == "-m" && len(words) == 1:
		return s, usererr.Errorf("name a script after --, as in: convcliff model -- train.py --epochs 1")
	case words[0] == "-m":
		return s, nil
	case slices.Contains([]string{".sh", ".ipynb", ".sbatch"}, filepath.Ext(words[0])):
		return s, usererr.Errorf("%s is not a Python script; name the .py file that trains", words[0])
	}
	err := checkFile(words[0])
	if err != nil && !strings.ContainsRune(words[0], os.PathSeparator) {
		if path, lookErr := exec.LookPath(words[0]); lookErr == nil {
			return s.asCommand(path)
		}
	}
	return s, err
}

// asCommand makes the script a command that pip installed, such as nnUNetv2_train, in the Python that it names.
func (s Subject) asCommand(path string) (Subject, error) {
	source, err := os.ReadFile(path)
	if err != nil {
		return s, usererr.Errorf("%w", err)
	}
	firstLine, _, _ := bytes.Cut(source, []byte("\n"))
	interpreter, isScript := strings.CutPrefix(strings.TrimSpace(string(firstLine)), "#!")
	// Where the path of its Python is long, pip has a shell start it.
	if !isScript || !strings.Contains(interpreter, "python") && !bytes.Contains(source, []byte("'''exec'")) {
		return s, usererr.Errorf("%s is not a Python script; name the .py file that trains", path)
	}
	if pythonName.MatchString(filepath.Base(interpreter)) {
		s.Python = interpreter
	}
	s.Script = append([]string{path}, s.Script[1:]...)
	return s, nil
}

func (s Subject) String() string {
	if s.Model != nil {
		return s.Model.String()
	}
	return cmdline.Join(s.Script...)
}
