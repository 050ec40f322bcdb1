package sandbox

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A destination is the address of a socket: a Unix socket's path or @name, or else a host and a port.
type destination struct {
	path string
	host netip.AddrPort
}

func (d destination) String() string {
	if d.path != "" {
		return filepath.Base(d.path) // A report may be shared.
	}
	return d.host.String()
}

// key is the same for all addresses by which one socket of this host can be reached.
func (d destination) key() string { return fmt.Sprint(d.path, d.host.Port()) }

func (d destination) isLocal() bool {
	ip := d.host.Addr().Unmap()
	if d.path != "" || ip.IsLoopback() || ip.IsUnspecified() {
		return true
	}
	own, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(own, func(a net.Addr) bool { return strings.HasPrefix(a.String(), ip.String()+"/") })
}

// vetSocket lets the program reach only the sockets that it has bound itself.
func (m *monitor) vetSocket(c *call) unix.Errno {
	address, size := c.argumentWords[1], c.argumentWords[2]
	switch c.number {
	case unix.SYS_BIND, unix.SYS_LISTEN:
		if socket, err := os.Readlink(c.file(0)); err == nil {
			m.sockets[socket] = true
		}
		if c.number == unix.SYS_BIND {
			d, _ := c.destination(address, size)
			m.addresses[d.key()] = true
		}
		return 0
	case unix.SYS_SENDTO:
		address, size = c.argumentWords[4], c.argumentWords[5]
	case unix.SYS_SENDMSG, unix.SYS_SENDMMSG: // Both take a struct msghdr, which starts with the address.
		header := c.read(address, 12)
		if len(header) < 12 {
			return unix.EFAULT
		}
		address, size = binary.NativeEndian.Uint64(header), uint64(binary.NativeEndian.Uint32(header[8:]))
	}
	d, errno := c.destination(address, size)
	switch {
	case d == destination{}:
		return errno
	case d.path != "":
		// CUDA's processes share memory over sockets with names of this form.
		if m.addresses[d.key()] || isService(d.path) || strings.HasPrefix(d.path, "@cuda-") {
			return 0
		}
		if _, err := os.Stat(d.path); err != nil && d.path[0] != '@' {
			return unix.ENOENT
		}
	case d.host == m.proxy, m.listensOn(d):
		return 0
	}
	const nameLookups = 53 // Many libraries look up this host's own name, and do without it.
	if d.host.Port() != nameLookups && len(m.held) < mostListed && !slices.Contains(m.held, d) {
		m.held = append(m.held, d)
	}
	return unix.ECONNREFUSED
}

// destination reads a struct sockaddr. It returns nothing for no address, and for one that leads only to the kernel.
func (c *call) destination(address, size uint64) (destination, unix.Errno) {
	length := int(min(uint32(size), unix.SizeofSockaddrAny))
	if address == 0 || length <= 2 {
		return destination{}, 0
	}
	data := c.read(address, length)
	if len(data) < length {
		return destination{}, unix.EFAULT
	}
	host := func(bytes []byte) destination {
		ip, _ := netip.AddrFromSlice(bytes)
		return destination{host: netip.AddrPortFrom(ip, binary.BigEndian.Uint16(data[2:]))}
	}
	switch family := binary.NativeEndian.Uint16(data); {
	case family == unix.AF_INET && length >= 8:
		return host(data[4:8]), 0
	case family == unix.AF_INET6 && length >= 24:
		return host(data[8:24]), 0
	case family == unix.AF_UNIX && data[2] == 0:
		return destination{path: "@" + string(bytes.TrimRight(data[3:], "\x00"))}, 0
	case family == unix.AF_UNIX:
		name, _, _ := bytes.Cut(data[2:], []byte{0})
		if filepath.IsAbs(string(name)) {
			return destination{path: filepath.Clean(string(name))}, 0
		}
		working, _ := os.Readlink(c.file(none))
		return destination{path: filepath.Join(working, string(name))}, 0
	case family == unix.AF_NETLINK, family == unix.AF_UNSPEC:
		return destination{}, 0
	}
	return destination{}, unix.EAFNOSUPPORT
}

// admitProxy lets the program connect to its proxy.
func (m *monitor) admitProxy(address netip.AddrPort) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.proxy = netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
}

// ownsPort is whether the program listens at an address.
func (m *monitor) ownsPort(address netip.AddrPort) bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.listensOn(destination{host: address})
}

// listensOn is whether all of this host's sockets that wait on a port are the program's, and there is one.
func (m *monitor) listensOn(d destination) (listens bool) {
	if len(m.sockets) == 0 || !d.isLocal() { // The tables are slow to read.
		return false
	}
	const local, remote, inode = 1, 2, 9 // columns of the tables
	port := fmt.Sprintf(":%04X", d.host.Port())
	for _, name := range []string{"tcp", "tcp6", "udp", "udp6"} {
		table, _ := os.ReadFile("/proc/net/" + name)
		for line := range strings.Lines(string(table)) {
			row := strings.Fields(line)
			if len(row) > inode && strings.HasSuffix(row[local], port) && strings.HasSuffix(row[remote], ":0000") {
				if listens = m.sockets["socket:["+row[inode]+"]"]; !listens {
					return false
				}
			}
		}
	}
	return listens
}
