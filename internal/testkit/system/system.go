// Package system runs a test as on another system: as an ordinary user, or on a kernel that lacks a feature.
//
// The test is started again in a process of its own, where a seccomp filter makes the feature's system calls fail
// as they do there. Nothing else on the machine is affected.
package system

// A Feature is something that a system may lack.
type Feature string

// The features that the sandbox uses.
const (
	Root             Feature = "root"
	Namespaces       Feature = "namespaces"         // Docker forbids them.
	NetworkNamespace Feature = "network namespaces" // Some clusters forbid only these.
	Mounts           Feature = "mounts"             // Ubuntu 24.04 allows a user namespace, but nothing in it.
	Overlays         Feature = "overlays"           // Linux before 5.11 has them only for root.
	Seccomp          Feature = "seccomp"            // Linux before 5.5 has too little of it.
)
