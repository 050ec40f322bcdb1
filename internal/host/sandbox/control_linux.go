package sandbox

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// A request is a message to the keeper. One field is set.
type request struct {
	Setup   *setup   // the first; its reply comes with the socket on which the proxy is to listen
	Run     *command // the second
	Dial    string   // its reply comes with the connection
	Effects bool
	Reset   bool
}

type setup struct {
	Options
	Namespaces uintptr  // the CLONE_NEW flags with which the keeper was started
	Folder     string   // may really be written
	Files      int      // how many extra files the program inherits
	Wanted     []string // folders that the program is likely to write in
}

type command struct {
	Path      string
	Args, Env []string
}

type reply struct {
	Error       string
	Unprotected *Unprotected
	Copies      bool
	Effects     Effects
}

// control is one end of the socket between this process and its keeper.
// A message is its length in four bytes, which may bring an open file along, and then a gob.
type control struct{ *net.UnixConn }

func newControl() (ours control, theirs *os.File, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return control{}, nil, err
	}
	theirs = os.NewFile(uintptr(pair[1]), "control")
	if ours, err = openControl(pair[0]); err != nil {
		return control{}, nil, errors.Join(err, theirs.Close())
	}
	return ours, theirs, nil
}

func openControl(descriptor int) (control, error) {
	file := os.NewFile(uintptr(descriptor), "control")
	defer file.Close()
	conn, err := net.FileConn(file)
	socket, _ := conn.(*net.UnixConn)
	return control{socket}, err
}

func (c control) send(message any, file *os.File) error {
	var body bytes.Buffer
	if err := gob.NewEncoder(&body).Encode(message); err != nil {
		return err
	}
	var rights []byte
	if file != nil {
		rights = unix.UnixRights(int(file.Fd()))
	}
	if _, _, err := c.WriteMsgUnix(binary.NativeEndian.AppendUint32(nil, uint32(body.Len())), rights, nil); err != nil {
		return err
	}
	_, err := body.WriteTo(c.UnixConn)
	return err
}

func (c control) receive(message any) (file *os.File, err error) {
	length, rights := make([]byte, 4), make([]byte, unix.CmsgSpace(4))
	_, size, _, _, err := c.ReadMsgUnix(length, rights)
	if err != nil {
		return nil, err
	}
	if messages, _ := unix.ParseSocketControlMessage(rights[:size]); len(messages) > 0 {
		descriptors, err := unix.ParseUnixRights(&messages[0])
		if err != nil {
			return nil, err
		}
		file = os.NewFile(uintptr(descriptors[0]), "socket")
	}
	return file, gob.NewDecoder(io.LimitReader(c.UnixConn, int64(binary.NativeEndian.Uint32(length)))).Decode(message)
}
