//go:build linux

package cli

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

func freePort(t *testing.T) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	port := listener.Addr().(*net.TCPAddr).Port
	if err := listener.Close(); err != nil {
		t.Fatal(err)
	}
	return port
}

// startSlurm runs a cluster of one node on loopback until the test ends.
func startSlurm(t *testing.T) {
	t.Helper()
	testenv.Program(t, "sinfo")
	dir := t.TempDir()
	me, errUser := user.Current()
	host, errHost := os.Hostname()
	if errUser != nil || errHost != nil {
		t.Fatal(errUser, errHost)
	}
	host, _, _ = strings.Cut(host, ".")
	config := strings.NewReplacer("$DIR", dir, "$HOST", host, "$USER", me.Username).Replace(fmt.Sprintf(`
ClusterName=convcliff
SlurmctldHost=$HOST(127.0.0.1)
SlurmctldPort=%d
SlurmdPort=%d
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$USER
SlurmdUser=$USER
AuthInfo=socket=$DIR/munge,cred_expire=5
StateSaveLocation=$DIR
SlurmdSpoolDir=$DIR
SlurmctldPidFile=$DIR/slurmctld.pid
SlurmdPidFile=$DIR/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=$HOST NodeAddr=127.0.0.1 CPUs=2
PartitionName=closed Nodes=ALL Default=YES State=INACTIVE
PartitionName=open Nodes=ALL State=UP
`, freePort(t), freePort(t)))
	for name, text := range map[string]string{"slurm.conf": config, "key": rand.Text() + rand.Text()} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o400); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("SLURM_CONF", filepath.Join(dir, "slurm.conf"))
	daemon := func(name string, args ...string) {
		var log strings.Builder
		cmd := exec.Command(testenv.Program(t, name, "/usr/sbin/"+name), args...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &log, &log
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			_, _ = cmd.Process.Kill(), cmd.Wait()
			if t.Failed() {
				t.Log(name, log.String())
			}
		})
	}
	daemon("munged", "--foreground", "--force", "--key-file=key", "--socket="+dir+"/munge", "--pid-file=munge.pid", "--seed-file=seed")
	waitUntil(t, "munge is up", func() bool { _, err := os.Stat(dir + "/munge"); return err == nil })
	daemon("slurmctld", "-D")
	daemon("slurmd", "-D")
	waitUntil(t, "the node is idle", func() bool {
		out, _ := exec.Command("sinfo", "--noheader", "--format=%t").Output()
		return strings.Contains(string(out), "idle\n")
	})
}

func TestAnArrayWithAKilledTaskEqualsOneProcess(t *testing.T) {
	testenv.CuDNN(t, "9.10.2")
	startSlurm(t)
	dir := filepath.Join(t.TempDir(), "it's 100% ours")
	if err := os.Mkdir(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	whole := outputOf(t, convcliffIn(dir, append(slices.Clone(longSweep), "-o", "-")...))
	submit := append(slices.Clone(longSweep), "--slurm", "3", "-o", "big run.jsonl")
	if out, err := convcliffIn(dir, submit...).CombinedOutput(); err == nil || !strings.Contains(string(out), "sbatch refused the job") {
		t.Errorf("a closed partition gave %v: %s", err, out)
	}
	submit = append(submit, "--partition", "open", "--sbatch=--comment=two words")
	// The environment asks for other options, and for tasks that inherit nothing.
	hostile := convcliffIn(dir, submit...)
	hostile.Env = append(hostile.Environ(), "SBATCH_PARTITION=closed", "SBATCH_ARRAY_INX=0", "SBATCH_EXPORT=NONE")
	job := strings.TrimSpace(outputOf(t, hostile))
	shard := func(i int) string { return filepath.Join(dir, fmt.Sprintf("big run.shard-%d-of-3.jsonl", i)) }

	// Slurm kills the first task halfway, and queues it again, as when it is pre-empted.
	waitUntil(t, "the first task writes", func() bool { return sizeOf(shard(0)) > 0 })
	outputOf(t, exec.Command("scontrol", "requeuehold", job+"_0"))
	queue := func() string {
		return outputOf(t, exec.Command("squeue", "--noheader", "--array", "--format=%K %t %k"))
	}
	waitUntil(t, "only that task is left", func() bool { return queue() == "0 PD two words\n" })
	if out, _ := convcliffIn(dir, "show", "--cliffs", shard(1), shard(2)).CombinedOutput(); !strings.Contains(string(out), "missing shards: 0/3") {
		t.Errorf("show does not name the missing shard:\n%.500s", out)
	}
	killedAt := sizeOf(shard(0))
	outputOf(t, exec.Command("scontrol", "release", job+"_0"))
	waitUntil(t, "the array ends", func() bool { return queue() == "" })
	if log, _ := os.ReadFile(filepath.Join(dir, "big run.shard-0-of-3.log")); killedAt >= sizeOf(shard(0)) || !strings.Contains(string(log), "Added ") {
		t.Errorf("the task was not resumed from %d bytes:\n%s", killedAt, log)
	}

	merged := outputOf(t, convcliffIn(dir, "show", "--format", "jsonl", shard(2), shard(0), shard(1), shard(0)))
	if regexp.MustCompile(`,"shards?":\d`).ReplaceAllString(merged, "") != whole {
		t.Errorf("the shards hold %d records that differ from the %d of one process", strings.Count(merged, "\n"), strings.Count(whole, "\n"))
	}
	if out, err := convcliffIn(dir, submit...).CombinedOutput(); err == nil || !strings.Contains(string(out), "exists; add --resume") {
		t.Errorf("submitting again gave %v: %s", err, out)
	}
}
