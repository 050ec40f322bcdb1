package cudnn

import (
	"bytes"
	"debug/elf"
	"testing"
)

// That cuDNN takes the stub for a driver is shown in package bench, by its runtime-compiled plans.
func TestTheStubIsASharedLibraryForEachProcessor(t *testing.T) {
	for arch, machine := range stubMachines {
		f, err := elf.NewFile(bytes.NewReader(stubImage(machine, "libcuda.so.1", []stubFunction{{"cuInit", machine.jump(1)}})))
		if err != nil {
			t.Fatalf("%s: %v", arch, err)
		}
		if f.Type != elf.ET_DYN || f.Machine != machine.id {
			t.Errorf("%s: a %v for %v", arch, f.Type, f.Machine)
		}
		for _, segment := range f.Progs {
			if segment.Flags&elf.PF_W != 0 && segment.Flags&elf.PF_X != 0 {
				t.Errorf("%s: %v is both writable and executable, which hardened systems refuse", arch, segment.Type)
			}
		}
	}
}
