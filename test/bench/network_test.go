package bench

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"testing"
	"time"

	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/network/testnet"
	"raftup.dev/raftup/test/harness"
)

// BenchmarkNetwork measures one TCP stream in each direction over plain loopback,
// a published port and the gateway, and then many outbound connections at once.
// One end is in a real pod's network namespace, and the other on the host.
func BenchmarkNetwork(b *testing.B) {
	c, host := harness.Create(b, "--workers", "1"), testnet.Host(b)
	created := c.RunPod(b, harness.Pod(c.Namespace(b), "peer", "worker-1", harness.Idle))
	pod := c.PodNetwork(b, created)
	const outside = "198.51.100.7"
	testnet.IP(b, host, "address add "+outside+"/32 dev lo")
	b.Cleanup(func() { testnet.IP(b, host, "address delete "+outside+"/32 dev lo") })

	// The longest way in: to the control plane's NodePort, and on to a worker's pod.
	inPod := testnet.Serve(b, pod, "0.0.0.0:7000", serveStream)
	namespace := "--namespace=" + created.Namespace
	c.Kubectl(namespace, "create", "service", "nodeport", "peer", fmt.Sprint("--tcp=", inPod.Port()), "--node-port=30700").OK(b)
	c.Raftup("port", "add", "18700:30700").OK(b)
	published := netip.MustParseAddrPort("127.0.0.1:18700")
	harness.Eventually(b, "the published port", func() error {
		_, err := stream(b, host, published, download, 0)
		return err
	})

	throughput := func(from *netns.Namespace, to netip.AddrPort) func(*testing.B) {
		return func(b *testing.B) {
			for unit, direction := range map[string]byte{"Gbit/s-up": upload, "Gbit/s-down": download} {
				rate, err := stream(b, from, to, direction, 2*time.Second)
				harness.Must(b, err)
				b.ReportMetric(rate, unit)
			}
			b.ReportMetric(0, "ns/op")
		}
	}
	b.Run("loopback", throughput(host, testnet.Serve(b, host, "127.0.0.1:0", serveStream)))
	b.Run("published", throughput(host, published))
	b.Run("outbound", throughput(pod, testnet.Serve(b, host, outside+":0", serveStream)))
	b.Run("connections", func(b *testing.B) { connectAtOnce(b, pod, testnet.Echo(b, host, outside+":0"), 1000) })
}

// The first byte of a stream says which way the data goes.
const (
	upload   = 'u'
	download = 'd'
)

const streamBuffer = 256 << 10

// serveStream sends without end, or reads to the end and then closes.
func serveStream(conn *net.TCPConn) {
	buffer := make([]byte, streamBuffer)
	_, err := conn.Read(buffer[:1])
	transfer := conn.Read
	if buffer[0] == download {
		transfer = conn.Write
	}
	for err == nil {
		_, err = transfer(buffer)
	}
}

// stream returns the rate at which data arrived, in Gbit/s.
func stream(b *testing.B, from *netns.Namespace, to netip.AddrPort, direction byte, length time.Duration) (float64, error) {
	conn, err := from.Dial(b.Context(), "tcp", to)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	if _, err := conn.Write([]byte{direction}); err != nil {
		return 0, err
	}
	transfer := conn.Read
	if direction == upload {
		transfer = conn.Write
	}
	buffer, total, began := make([]byte, streamBuffer), 0, time.Now()
	for total == 0 || time.Since(began) < length {
		size, err := transfer(buffer)
		if err != nil {
			return 0, err
		}
		total += size
	}
	if direction == upload {
		// What is still in buffers counts only once the server has it.
		if err := conn.(*net.TCPConn).CloseWrite(); err != nil {
			return 0, err
		}
		if _, err := io.ReadAll(conn); err != nil {
			return 0, err
		}
	}
	return float64(total) * 8 / 1e9 / time.Since(began).Seconds(), nil
}

// connectAtOnce starts all connections together, and closes none before each has had its echo.
func connectAtOnce(b *testing.B, from *netns.Namespace, echo netip.AddrPort, count int) {
	failures := make(chan error, count)
	var clients sync.WaitGroup
	began := time.Now()
	for range count {
		clients.Go(func() {
			conn, err := from.Dial(b.Context(), "tcp", echo)
			if err == nil {
				b.Cleanup(func() { conn.Close() })
				err = testnet.Exchange(conn, conn.LocalAddr().String())
			}
			if err != nil {
				failures <- err
			}
		})
	}
	clients.Wait()
	b.ReportMetric(time.Since(began).Seconds(), "s")
	b.ReportMetric(float64(count), "connections")
	b.ReportMetric(float64(len(failures)), "failures")
	b.ReportMetric(0, "ns/op")
	if len(failures) > 0 {
		b.Errorf("%d connections failed, the first with: %v", len(failures), <-failures)
	}
}
