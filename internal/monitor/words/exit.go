package words

import (
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"
)

// Signal names a signal and what usually sends it, such as "SIGSEGV, a bad memory access".
func Signal(number int) string {
	signal := syscall.Signal(number)
	name := unix.SignalName(signal)
	switch signal {
	case unix.SIGSEGV:
		return name + ", a bad memory access"
	case unix.SIGBUS:
		return name + ", often from full shared memory or a mapped file that shrank"
	case unix.SIGABRT:
		return name + ", with which a program gives up"
	case unix.SIGILL:
		return name + ", often from a program built for another CPU"
	case unix.SIGFPE:
		return name + ", an error in arithmetic"
	case unix.SIGPIPE:
		return name + ", a write to a closed pipe or socket"
	case unix.SIGXCPU, unix.SIGXFSZ:
		return name + ", from a limit that ulimit sets"
	}
	if name == "" {
		return fmt.Sprint("signal ", number)
	}
	return name
}

// ExitCode says what shells mean by a code, or nothing if it is the program's own.
func ExitCode(code int) string {
	switch {
	case code == 126:
		return "a command could not be executed"
	case code == 127:
		return "command not found"
	case code > 128 && code < 128+32:
		return Signal(code - 128)
	}
	return ""
}

// FromOutside reports whether an exit code is that of a program which something else told to stop.
func FromOutside(code int) bool {
	return code == 128+int(unix.SIGKILL) || code == 128+int(unix.SIGTERM)
}
