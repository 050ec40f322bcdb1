package cudnn

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
)

// A stubMachine is a processor, with the code that a stub's functions are made of.
type stubMachine struct {
	id elf.Machine
	// jumpPrefix jumps to the address in the eight bytes after it, and leaves the arguments as they are.
	jumpPrefix []byte
}

var stubMachines = map[string]stubMachine{
	"amd64": {
		id:         elf.EM_X86_64,
		jumpPrefix: []byte{0xff, 0x25, 0, 0, 0, 0}, // jmp [rip]
	},
	"arm64": {
		id:         elf.EM_AARCH64,
		jumpPrefix: []byte{0x50, 0x00, 0x00, 0x58, 0x00, 0x02, 0x1f, 0xd6}, // ldr x16, .+8; br x16
	},
}

// jump returns code that goes on to a function of this process.
func (m stubMachine) jump(address uint64) []byte {
	return binary.LittleEndian.AppendUint64(bytes.Clone(m.jumpPrefix), address)
}

// A stubFunction is one function that a stub exports.
type stubFunction struct {
	name string
	code []byte
}

// stubImage lays out a shared library from the code of its functions.
// Writing it here spares users a compiler, and the repository a binary.
//
// The first segment holds the headers and the code, and the second, which the
// loader writes to, the tables. Addresses equal file offsets.
func stubImage(machine stubMachine, soname string, functions []stubFunction) []byte {
	const (
		codeAt                              = 512
		page                                = 1 << 16 // the largest page size in use
		dynamicEntries                      = 7
		headerSize, programSize, symbolSize = 64, 56, 24
	)
	names := []byte("\x00" + soname + "\x00")
	symbols := []elf.Sym64{{}}
	// One bucket, chained from the last symbol down.
	hash := []uint32{1, uint32(len(functions) + 1), uint32(len(functions)), 0}
	var code []byte
	for i, function := range functions {
		symbols = append(symbols, elf.Sym64{
			Name: uint32(len(names)), Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_FUNC), Shndx: 1,
			Value: codeAt + uint64(len(code)), Size: uint64(len(function.code)),
		})
		names = append(names, function.name+"\x00"...)
		code = append(code, function.code...)
		hash = append(hash, uint32(i))
	}
	const symbolsAt = page + dynamicEntries*16
	hashAt := uint64(symbolsAt + len(symbols)*symbolSize)
	namesAt := hashAt + uint64(len(hash))*4
	segment := func(t elf.ProgType, flags elf.ProgFlag, at, size, align uint64) elf.Prog64 {
		return elf.Prog64{Type: uint32(t), Flags: uint32(flags), Off: at, Vaddr: at,
			Paddr: at, Filesz: size, Memsz: size, Align: align}
	}
	programs := []elf.Prog64{
		segment(elf.PT_LOAD, elf.PF_R|elf.PF_X, 0, codeAt+uint64(len(code)), page),
		segment(elf.PT_LOAD, elf.PF_R|elf.PF_W, page, namesAt+uint64(len(names))-page, page),
		segment(elf.PT_DYNAMIC, elf.PF_R|elf.PF_W, page, dynamicEntries*16, 8),
		segment(elf.PT_GNU_STACK, elf.PF_R|elf.PF_W, 0, 0, 16),
	}
	entry := func(tag elf.DynTag, value uint64) elf.Dyn64 { return elf.Dyn64{Tag: int64(tag), Val: value} }
	dynamic := [dynamicEntries]elf.Dyn64{
		entry(elf.DT_SONAME, 1), entry(elf.DT_HASH, hashAt), entry(elf.DT_SYMTAB, symbolsAt),
		entry(elf.DT_SYMENT, symbolSize),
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
	writeAt(codeAt, code)
	writeAt(page, dynamic, symbols, hash, names)
	return image.Bytes()
}
