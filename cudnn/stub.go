package cudnn

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"runtime"
	"strings"
	"sync"
)

// LoadDriverStub loads, under the CUDA driver's name, a library whose every
// function answers CUDA_ERROR_STUB_LIBRARY. Call it before [Load] in a process
// that only plans: with no driver to find, cuDNN leaves its runtime-compiled
// engines out of the ranking. Afterwards the process cannot use a GPU.
func LoadDriverStub() error { return loadStubOnce() }

var loadStubOnce = sync.OnceValue(func() error {
	machine, ok := stubMachines[runtime.GOARCH]
	if !ok {
		return fmt.Errorf("cuDNN does not run on %s", runtime.GOARCH)
	}
	if err := loadImage("libcuda.so.1", stubImage(machine, "libcuda.so.1", driverFunctions)); err != nil {
		return fmt.Errorf("load the driver stub: %w", err)
	}
	return nil
})

// driverFunctions are those that cuDNN looks up, all of which it must find.
var driverFunctions = strings.Fields(`
	cuInit cuDriverGetVersion cuGetErrorName cuGetErrorString
	cuDeviceGet cuDeviceGetAttribute cuDeviceGetCount
	cuDevicePrimaryCtxRelease cuDevicePrimaryCtxReset cuDevicePrimaryCtxRetain
	cuCtxGetCurrent cuCtxGetDevice cuCtxGetLimit cuCtxPopCurrent cuCtxPushCurrent
	cuStreamGetCtx cuStreamSynchronize cuMemcpyDtoH_v2 cuTensorMapEncodeTiled
	cuLinkCreate cuLinkCreate_v2 cuLinkAddData cuLinkAddData_v2 cuLinkAddFile_v2 cuLinkComplete cuLinkDestroy
	cuModuleLoadData cuModuleLoadDataEx cuModuleLoadFatBinary cuModuleGetFunction cuModuleGetGlobal_v2 cuModuleUnload
	cuLibraryLoadData cuLibraryLoadFromFile cuLibraryGetKernel cuLibraryUnload
	cuFuncGetAttribute cuFuncSetAttribute cuKernelGetAttribute cuKernelSetAttribute
	cuLaunchKernel cuLaunchKernelEx cuLaunchCooperativeKernel
	cuOccupancyMaxActiveBlocksPerMultiprocessor cuOccupancyMaxPotentialClusterSize`)

// A stubMachine is a processor, with its code for "return 34".
type stubMachine struct {
	id   elf.Machine
	code []byte
}

var stubMachines = map[string]stubMachine{
	"amd64": {elf.EM_X86_64, []byte{0xb8, 34, 0, 0, 0, 0xc3}},                         // mov eax, 34; ret
	"arm64": {elf.EM_AARCH64, []byte{0x40, 0x04, 0x80, 0x52, 0xc0, 0x03, 0x5f, 0xd6}}, // mov w0, #34; ret
}

// stubImage lays out a shared library in which every function is the same code.
// Writing it here spares users a compiler, and the repository a binary.
//
// The first segment holds the headers and the code, and the second, which the
// loader writes to, the tables. Addresses equal file offsets.
func stubImage(machine stubMachine, soname string, functions []string) []byte {
	const (
		codeAt                              = 512
		page                                = 1 << 16 // the largest page size in use
		dynamicEntries                      = 7
		headerSize, programSize, symbolSize = 64, 56, 24
	)
	names := []byte("\x00" + soname + "\x00")
	symbols := []elf.Sym64{{}}
	hash := []uint32{1, uint32(len(functions) + 1), uint32(len(functions)), 0} // One bucket, chained from the last symbol down.
	for i, name := range functions {
		symbols = append(symbols, elf.Sym64{
			Name: uint32(len(names)), Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_FUNC), Shndx: 1, Value: codeAt, Size: uint64(len(machine.code)),
		})
		names = append(names, name+"\x00"...)
		hash = append(hash, uint32(i))
	}
	const symbolsAt = page + dynamicEntries*16
	hashAt := uint64(symbolsAt + len(symbols)*symbolSize)
	namesAt := hashAt + uint64(len(hash))*4
	segment := func(t elf.ProgType, flags elf.ProgFlag, at, size, align uint64) elf.Prog64 {
		return elf.Prog64{Type: uint32(t), Flags: uint32(flags), Off: at, Vaddr: at, Paddr: at, Filesz: size, Memsz: size, Align: align}
	}
	programs := []elf.Prog64{
		segment(elf.PT_LOAD, elf.PF_R|elf.PF_X, 0, codeAt+uint64(len(machine.code)), page),
		segment(elf.PT_LOAD, elf.PF_R|elf.PF_W, page, namesAt+uint64(len(names))-page, page),
		segment(elf.PT_DYNAMIC, elf.PF_R|elf.PF_W, page, dynamicEntries*16, 8),
		segment(elf.PT_GNU_STACK, elf.PF_R|elf.PF_W, 0, 0, 16),
	}
	entry := func(tag elf.DynTag, value uint64) elf.Dyn64 { return elf.Dyn64{Tag: int64(tag), Val: value} }
	dynamic := [dynamicEntries]elf.Dyn64{
		entry(elf.DT_SONAME, 1), entry(elf.DT_HASH, hashAt), entry(elf.DT_SYMTAB, symbolsAt), entry(elf.DT_SYMENT, symbolSize),
		entry(elf.DT_STRTAB, namesAt), entry(elf.DT_STRSZ, uint64(len(names))), entry(elf.DT_NULL, 0),
	}
	header := elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
		Type:  uint16(elf.ET_DYN), Machine: uint16(machine.id), Version: uint32(elf.EV_CURRENT),
		Phoff: headerSize, Ehsize: headerSize, Phentsize: programSize, Phnum: uint16(len(programs)),
	}

	var image bytes.Buffer
	writeAt := func(offset int, values ...any) {
		image.Write(make([]byte, offset-image.Len()))
		for _, value := range values {
			_ = binary.Write(&image, binary.LittleEndian, value) // Values of fixed size cannot fail.
		}
	}
	writeAt(0, header, programs)
	writeAt(codeAt, machine.code)
	writeAt(page, dynamic, symbols, hash, names)
	return image.Bytes()
}
