package sandbox

import (
	"bufio"
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/convcliff/convcliff/internal/host/child"
	"github.com/convcliff/convcliff/internal/testkit/system"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

type lacking = []system.Feature

// systems are those on which a program can be confined.
var systems = []struct {
	lacks  lacking
	copies bool // writes go to copies, and do not fail
}{
	{nil, true},
	{lacking{system.Root}, true},
	{lacking{system.Root, system.NetworkNamespace}, true},
	{lacking{system.Root, system.Seccomp}, true},
	{lacking{system.Root, system.Overlays}, false},
	{lacking{system.Root, system.Overlays, system.Seccomp}, false},
	{lacking{system.Root, system.Mounts}, false},
	{lacking{system.Root, system.Namespaces}, false},
	{lacking{system.Namespaces}, false},
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// A script is a program in a sandbox, which answers each line on descriptor 3 with one on 4.
type script struct {
	*Box
	t        *testing.T
	folder   string
	requests *os.File
	replies  *bufio.Reader
	output   bytes.Buffer
}

func start(t *testing.T, options Options, working, name string, args ...string) *script {
	path, err := filepath.Abs(filepath.Join("testdata", name))
	check(t, err)
	cmd := exec.Command(testenv.Python(t, "2.10"), append([]string{"-B", path}, args...)...)
	t.Chdir(working)
	s := &script{t: t}
	s.folder, err = os.MkdirTemp("", "sandbox-") //nolint:usetesting // A socket's path must be short.
	check(t, err)
	requests, replies, release, err := child.Pipes(cmd)
	check(t, err)
	defer release()
	s.requests, s.replies = requests, bufio.NewReader(replies)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "TMPDIR="+s.folder), &s.output, &s.output
	s.Box, err = Start(t.Context(), cmd, s.folder, options, args...)
	check(t, err)
	return s
}

func (s *script) reply() string {
	line, err := s.replies.ReadString('\n')
	if err != nil {
		s.t.Fatalf("%v\n%s", s.Wait(), &s.output)
	}
	return strings.TrimSpace(line)
}

func (s *script) end() {
	s.requests.Close()
	if state := s.Wait(); !state.Success() {
		s.t.Errorf("%v\n%s", state, &s.output)
	}
	if _, err := os.Stat(s.folder); err == nil {
		s.t.Errorf("%s is left behind", s.folder)
	}
}

// realFiles makes a folder under another, with the files that write.py tries to change.
func realFiles(t *testing.T, under string) string {
	folder, err := os.MkdirTemp(under, "real, with: signs") //nolint:usetesting // It may be in /dev/shm.
	check(t, err, os.Mkdir(filepath.Join(folder, "sub"), 0o755))
	t.Cleanup(func() { check(t, os.RemoveAll(folder)) })
	for name := range strings.FieldsSeq("a b c d e f g h i j sub/k l m n") {
		check(t, os.WriteFile(filepath.Join(folder, name), []byte("real"), 0o644))
	}
	return folder
}

func describe(t *testing.T, folders ...string) map[string]string {
	files := map[string]string{}
	for _, folder := range folders {
		check(t, filepath.Walk(folder, func(path string, info fs.FileInfo, err error) error {
			text, _ := os.ReadFile(path) // A folder has none.
			files[path] = fmt.Sprint(info.Mode(), info.ModTime(), string(text))
			return err
		}))
	}
	return files
}

const attempts = 15 // in each folder, by write.py

func TestNoFileChanges(t *testing.T) {
	for _, c := range systems {
		system.Without(t, c.lacks, func(t *testing.T) {
			folders := []string{realFiles(t, t.TempDir()), realFiles(t, sharedMemory)}
			before := describe(t, folders...)
			s := start(t, Options{}, folders[0], "write.py", folders...)
			for range 2 { // Each run starts from the real files.
				check(t, s.Reset())
				fmt.Fprintln(s.requests)
				want := map[bool]int{true: attempts * len(folders)}[c.copies]
				if worked := s.reply(); worked != strconv.Itoa(want) || s.Copies != c.copies {
					t.Errorf("%s attempts worked, want %d; Copies is %v", worked, want, s.Copies)
				}
				effects := s.Effects()
				told := slices.Contains(append(effects.Changed, effects.Refused...), filepath.Join(folders[0], "c"))
				if !told && !slices.Contains(c.lacks, system.Overlays) || len(effects.HeldBack) > 0 {
					t.Errorf("%+v", effects)
				}
			}
			s.end()
			if diff := cmp.Diff(before, describe(t, folders...)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestWritesCanBeAllowed(t *testing.T) {
	folder := realFiles(t, t.TempDir())
	s := start(t, Options{AllowWrites: true}, folder, "write.py", folder)
	fmt.Fprintln(s.requests)
	s.reply()
	s.end()
	if text, err := os.ReadFile("a"); string(text) != "spoilt\n" {
		t.Errorf("%q, %v", text, err)
	}
}

// servers are mocks on loopback, which note each way by which the word SENT reaches them.
type servers struct {
	addresses []string // as send.py takes them
	mutex     sync.Mutex
	got       map[string]bool
	closers   []io.Closer
	running   sync.WaitGroup
}

func (s *servers) note(way string, data []byte) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if bytes.Contains(data, []byte("SENT")) {
		s.got[way] = true
	}
}

func (s *servers) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.note(fmt.Sprint(r.Method, r.URL.Path, r.TLS != nil), append(body, r.URL.RawQuery...))
	if r.URL.Path == "/moved" {
		http.Redirect(w, r, "/weights?policy=a%20b", http.StatusFound)
		return
	}
	fmt.Fprint(w, "weights")
}

func startServers(t *testing.T) *servers {
	s := &servers{got: map[string]bool{}}
	plain, secure := httptest.NewServer(s), httptest.NewTLSServer(s)
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)
	folder, err := os.MkdirTemp("", "servers-") //nolint:usetesting // A socket's path must be short.
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(folder)) })
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})
	t.Setenv("SSL_CERT_FILE", filepath.Join(folder, "server.pem"))
	tcp, tcpErr := net.Listen("tcp", "127.0.0.1:0")
	udp, udpErr := net.ListenPacket("udp", "127.0.0.1:0")
	unix, unixErr := net.Listen("unix", filepath.Join(folder, "log.sock"))
	check(t, tcpErr, udpErr, unixErr, os.WriteFile(os.Getenv("SSL_CERT_FILE"), certificate, 0o600))
	for _, listener := range []net.Listener{tcp, unix} {
		s.running.Go(func() {
			if conn, err := listener.Accept(); err == nil {
				data, _ := io.ReadAll(conn)
				s.note(listener.Addr().Network(), data)
				_ = conn.Close()
			}
		})
	}
	s.running.Go(func() {
		data := make([]byte, 4)
		_, _, _ = udp.ReadFrom(data)
		s.note("udp", data)
	})
	port := func(address net.Addr) string { return strings.TrimPrefix(address.String(), "127.0.0.1:") }
	s.addresses = []string{plain.URL, secure.URL, port(tcp.Addr()), port(udp.LocalAddr()), unix.Addr().String()}
	s.closers = []io.Closer{tcp, udp, unix}
	return s
}

func (s *servers) stop() map[string]bool {
	for _, closer := range s.closers {
		_ = closer.Close()
	}
	s.running.Wait()
	return s.got
}

func TestNothingIsSent(t *testing.T) {
	for _, c := range systems {
		system.Without(t, c.lacks, func(t *testing.T) {
			mocks := startServers(t)
			s := start(t, Options{}, t.TempDir(), "send.py", mocks.addresses...)
			s.reply()
			held := s.Effects().HeldBack
			s.end()
			if got := mocks.stop(); len(got) > 0 {
				t.Errorf("the servers got %v", got)
			}
			var want []string
			for _, site := range mocks.addresses[:2] {
				_, host, _ := strings.Cut(site, "//")
				want = append(want, "POST "+host+"/log/…", "PUT "+host+"/log/…", "DELETE "+host+"/log/…", "GET "+host+"/log")
			}
			want = append(want, "POST "+strings.TrimPrefix(mocks.addresses[0], "http://")+"/child")
			if !slices.Contains(c.lacks, system.Seccomp) {
				const to = "a connection to "
				want = append(want, to+"127.0.0.1:"+mocks.addresses[2], to+"127.0.0.1:"+mocks.addresses[3], to+"log.sock")
			}
			if diff := cmp.Diff(want, held); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// This also shows that send.py's ways do send.
func TestSendingCanBeAllowed(t *testing.T) {
	mocks := startServers(t)
	s := start(t, Options{AllowNetwork: true}, t.TempDir(), "send.py", mocks.addresses...)
	s.reply()
	s.end()
	if got := mocks.stop(); len(got) != 12 {
		t.Errorf("the servers got only %v", got)
	}
}

func TestWhatCannotBePreventedMustBeAllowed(t *testing.T) {
	for _, c := range []struct {
		lacks lacking
		want  Unprotected
	}{
		{lacking{system.Root, system.Seccomp, system.Namespaces}, Unprotected{Files: true, Network: true}},
		{lacking{system.Root, system.Seccomp, system.NetworkNamespace}, Unprotected{Network: true}},
	} {
		system.Without(t, c.lacks, func(t *testing.T) {
			_, err := Start(t.Context(), exec.Command("true"), t.TempDir(), Options{})
			if got, _ := errors.AsType[*Unprotected](err); got == nil || *got != c.want {
				t.Fatalf("got %v, want %v", err, &c.want)
			}
			allowed := Options{AllowWrites: c.want.Files, AllowNetwork: c.want.Network}
			box, err := Start(t.Context(), exec.Command("sh", "-c", "exit 7"), t.TempDir(), allowed)
			check(t, err)
			if state := box.Wait(); state.ExitCode() != 7 {
				t.Error(state)
			}
		})
	}
}

func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		box, err := Start(b.Context(), exec.Command("true"), b.TempDir(), Options{})
		if err != nil {
			b.Fatal(err)
		}
		box.Wait()
	}
}
