// Package sandbox runs a program so that it changes no file that exists, and sends nothing.
//
// It is for code that is trusted, but that we run on placeholders: what it would save or upload is worthless, and
// must not replace the real thing. It guards against accidents. It is no defence against code that tries to get out.
//
// Three processes take part. This one starts a keeper, which is the same executable in another role. The keeper
// sets up the protection, starts the program, and at the end kills all that the program started.
//
//	convcliff ── control socket ── keeper ── program ── its children
//	    └─ package relay: the program's HTTP proxy, and its only way out
//
// The keeper has two means, and neither needs root.
//
//   - Namespaces give the program its own view. Its network holds only a loopback device. Every mount is read-only,
//     with overlays on top, so that the program writes to copies (view_linux.go).
//   - The monitor is a seccomp filter that has the keeper approve system calls (monitor_linux.go). It works where
//     namespaces are forbidden, as in most containers, but it can only refuse. It also tells us what was refused.
//
// With neither, [Start] fails, unless [Options] allow what cannot be prevented.
//
// One folder is shared with this process and really written. Inherited descriptors, devices, and sockets that the
// program itself listens on work as usual.
package sandbox

import "strings"

// Options say what a program may do.
type Options struct {
	// AllowNetwork leaves the network as it is.
	AllowNetwork bool
	// AllowWrites leaves the files unprotected.
	AllowWrites bool
}

// Effects are what a program tried to do outside its sandbox. Each list is without repeats, and is cut short if long.
type Effects struct {
	// Changed are the files that it wrote or removed in its own view.
	Changed []string
	// Refused are the files that the monitor kept it from changing.
	Refused []string
	// HeldBack are its requests and connections that were not let out.
	HeldBack []string
}

// Unprotected is the error of a system that cannot prevent something that the [Options] do not allow.
type Unprotected struct {
	Files, Network bool
}

func (u *Unprotected) Error() string {
	var what []string
	if u.Files {
		what = append(what, "changing files")
	}
	if u.Network {
		what = append(what, "sending data")
	}
	return "this system cannot keep the code from " + strings.Join(what, " or ")
}
