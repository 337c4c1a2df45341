package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"syscall"
	"time"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// renewCertificates goes by the wall clock, which unlike a timer moves on while a machine sleeps.
func (a *agent) renewCertificates(ctx context.Context) error {
	purposes, renew := identity.NodePurposes, a.renewByJoining
	if a.node.Role == spec.ControlPlane {
		purposes, renew = identity.AllPurposes(), a.renewBySigning
	}
	if err := a.renewEtcdCertificates(); err != nil {
		return fmt.Errorf("renew etcd's certificates: %w", err)
	}
	condition, _ := component.Credentials.Check(purposes, time.Now())
	if condition == identity.Fresh && component.Credentials.Serves(a.node.APINames) {
		return nil
	}
	// A worker that has just become a control plane lacks some, but has used none that is invalid.
	if own, _ := component.Credentials.Check(identity.NodePurposes, time.Now()); !nodefs.Self.Program(nodefs.APIServer).Running() {
		condition = own
	}
	if err := renew(ctx); err != nil {
		return fmt.Errorf("renew the node's certificates: %w", err)
	}
	slog.Info("renewed the node's certificates")
	if condition == identity.Invalid {
		return restartClients(ctx)
	}
	return nil
}

// renewEtcdCertificates restarts nothing, since etcd reads them for each connection.
func (a *agent) renewEtcdCertificates() error {
	if a.node.Role != spec.ControlPlane || !a.node.Replicated {
		return nil
	} else if condition, _ := component.Credentials.Check(identity.EtcdPurposes, time.Now()); condition == identity.Fresh {
		return nil
	}
	return component.Credentials.RenewEtcd(component.Authority, a.node.Name, a.node.Address.String(), time.Now())
}

// holds is false on a new control plane, until it has signed those certificates.
func holds(purposes []identity.Purpose) service.Condition {
	return func(context.Context) bool {
		condition, _ := component.Credentials.Check(purposes, time.Now())
		return condition != identity.Invalid
	}
}

// replaceUnnamed lets the keeper stop honouring certificates that cannot be told from a removed node's.
func (a *agent) replaceUnnamed(ctx context.Context, _ rpc.Nothing) (rpc.Nothing, error) {
	if component.Credentials.Named() {
		return rpc.Nothing{}, nil
	}
	if err := a.renewByJoining(ctx); err != nil {
		return rpc.Nothing{}, err
	}
	// The agent's own connections carry the old ones too, so it makes way for the next agent, who then agrees.
	return rpc.Nothing{}, errors.Join(errors.New("the agent is restarting"), restartClients(context.WithoutCancel(ctx)), syscall.Kill(os.Getpid(), syscall.SIGTERM))
}

// certified is false on a new machine, until it has joined.
func certified(context.Context) bool {
	_, err := os.Stat(component.Credentials.Pair(identity.ForAgent))
	return err == nil
}

func (a *agent) renewByJoining(ctx context.Context) error {
	key, err := component.Credentials.NodeKey()
	if err != nil {
		return err
	}
	trusted, err := pki.LoadPool(component.Credentials.Authority())
	if err != nil {
		return err
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}}
	defer transport.CloseIdleConnections()
	server := rpc.Peer{Client: &http.Client{Transport: transport, Timeout: time.Minute}, URL: a.node.JoinURL()}
	return component.Credentials.RenewNode(ctx, identity.Join(server, a.node.Name, key))
}

// renewBySigning is for the control plane, which has to work before anyone can join.
func (a *agent) renewBySigning(ctx context.Context) error {
	return a.node.IssueCredentials(ctx, component.Credentials, component.Authority, time.Now())
}

// restartClients ends the programs whose open connections carry an invalid
// certificate. They reload certificates by themselves, but only every five minutes.
func restartClients(ctx context.Context) error {
	var errs []error
	for _, name := range []string{nodefs.APIServer, nodefs.ControllerManager, nodefs.Scheduler, nodefs.Kubelet, nodefs.Proxy} {
		errs = append(errs, nodefs.Self.Program(name).Stop(ctx, syscall.SIGKILL))
	}
	return errors.Join(errs...)
}
