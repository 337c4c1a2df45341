package agent

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/user"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"raftup.dev/raftup/internal/daemon/addon"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

const (
	// lookInterval is also how long a kubelet has to answer.
	lookInterval = 2 * time.Second
	// missedLooks outlast the restart of a kubelet.
	missedLooks = 3
)

// lookOut keeps requests away from the add-ons' pods on another control plane that has gone silent. It needs no leader, who may be that one.
func (a *agent) lookOut(ctx context.Context) error {
	way, err := a.reach()
	if err != nil {
		return err
	}
	config, err := way.REST("raftup-lookout", user.SystemPrivilegedGroup)
	if err != nil {
		return err
	}
	config.Timeout = lookInterval
	api, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	missed, trusted := map[string]int{}, way.Authority.Pool()
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		var silent []string
		for _, other := range a.record.Last().Cluster().ControlPlanes() {
			if other.Name == a.node.Name || kubeletAnswers(ctx, trusted, other) {
				delete(missed, other.Name)
			} else if missed[other.Name]++; missed[other.Name] >= missedLooks {
				silent = append(silent, other.Name)
			}
		}
		if len(silent) > 0 {
			_ = addon.Withdraw(ctx, api, silent) // This may be the one that is cut off.
		}
	}, lookInterval)
	return nil
}

// kubeletAnswers goes by the handshake, since the kernel accepts connections for a program that is frozen.
func kubeletAnswers(ctx context.Context, trusted *x509.CertPool, node spec.Node) bool {
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: trusted, NextProtos: []string{"http/1.1"}}, NetDialer: &net.Dialer{Timeout: lookInterval}}
	conn, err := dialer.DialContext(ctx, "tcp", netip.AddrPortFrom(node.Address, nodefs.KubeletPort).String())
	if err == nil {
		conn.Close()
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return err == nil || untrusted
}
