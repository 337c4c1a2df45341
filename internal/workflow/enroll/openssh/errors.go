package openssh

import (
	"strings"
	"sync"

	"raftup.dev/raftup/internal/base/printable"
)

// loginError is what ssh said when it gave up.
type loginError struct{ complaints string }

func (e *loginError) says(text string) bool { return strings.Contains(e.complaints, text) }

func (e *loginError) keyChanged() bool {
	return e.says("HOST IDENTIFICATION HAS CHANGED") || e.says("REVOKED HOST KEY")
}

func (e *loginError) keyUnknown() bool {
	return e.says("Host key verification failed") && !e.keyChanged()
}

// answerable reports whether a person at the terminal could get further.
func (e *loginError) answerable() bool { return e.keyUnknown() || e.says("Permission denied") }

// dropped reports whether the server hung up and ssh names no other cause, as happens beyond sshd's MaxStartups.
func (e *loginError) dropped() bool {
	for line := range strings.Lines(e.complaints) {
		if !strings.Contains(line, "_exchange_identification") && !strings.HasPrefix(line, "Connection closed by") && !strings.HasPrefix(line, "Connection reset by") &&
			!strings.HasPrefix(line, "banner exchange") {
			return false
		}
	}
	return e.complaints != ""
}

func (e *loginError) Error() string {
	switch {
	case e.keyChanged():
		var details []string
		for line := range strings.Lines(e.complaints) {
			if strings.HasPrefix(line, "Offending") || strings.Contains(line, "has changed") {
				details = append(details, strings.TrimSpace(line))
			}
		}
		return "the host key has changed, so this may be another machine; if it was reinstalled, drop the old key with `ssh-keygen -R`: " + strings.Join(details, " ")
	case e.dropped():
		return "the SSH server or a jump host keeps hanging up before the login: see its log, and its MaxStartups: " + oneLine(e.complaints)
	case e.keyUnknown():
		return "the host key is unknown: check it by running ssh once, or add --accept-new-host-key: " + oneLine(e.complaints)
	}
	return "ssh cannot log in: " + oneLine(e.complaints)
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// lastBytes keeps the end of a program's stderr.
type lastBytes struct {
	mu   sync.Mutex
	data []byte
}

func (l *lastBytes) Write(data []byte) (int, error) {
	const kept = 4096
	l.mu.Lock()
	defer l.mu.Unlock()
	l.data = append(l.data, data...)
	l.data = l.data[max(0, len(l.data)-kept):]
	return len(data), nil
}

func (l *lastBytes) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.TrimSpace(printable.Lines(strings.ReplaceAll(string(l.data), "\r", "")))
}
