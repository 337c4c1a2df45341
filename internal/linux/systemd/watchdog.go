package systemd

import (
	"net"
	"os"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

// FeedWatchdog tells systemd that this process is not frozen, if its unit asks for that, until stop is called.
func FeedWatchdog() (stop func()) {
	// The programs that this one starts must not take the variables for their own.
	socket := os.Getenv("NOTIFY_SOCKET")
	limit, _ := daemon.SdWatchdogEnabled(true)
	_ = os.Unsetenv("NOTIFY_SOCKET")
	if limit == 0 {
		return func() {}
	}
	stopped := make(chan struct{})
	go func() {
		for {
			if conn, err := net.Dial("unixgram", socket); err == nil {
				_, _ = conn.Write([]byte(daemon.SdNotifyWatchdog)) // The next one comes in time too.
				conn.Close()
			}
			select {
			case <-stopped:
				return
			case <-time.After(limit / 6):
			}
		}
	}()
	return func() { close(stopped) }
}
