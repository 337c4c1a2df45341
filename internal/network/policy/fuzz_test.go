package policy

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/test/fuzz"
)

// FuzzPort wants the number that an answer gives for a port to mean that port.
func FuzzPort(f *testing.F) {
	to := party{End: End{Pod: &Pod{Ports: []corev1.ContainerPort{{Name: "dns", ContainerPort: 53, Protocol: corev1.ProtocolUDP}}}}}
	fuzz.Check(f, 500, []string{"8080", "53/udp", "65535/SCTP", "dns", "dns/udp"}, func(t *testing.T, input string) {
		protocol, port, err := parsePort(input, to)
		if err != nil {
			return
		}
		if protocolAgain, portAgain, err := parsePort(fmt.Sprintf("%d/%s", port, protocol), party{}); err != nil || protocolAgain != protocol || portAgain != port {
			t.Fatalf("got %d/%s (%v)", port, protocol, err)
		}
	})
}
