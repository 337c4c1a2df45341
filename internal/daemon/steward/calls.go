package steward

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"time"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/kubeconfig"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/daemon/reach"
	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/protocol/record"
	"raftup.dev/raftup/internal/state/spec"
)

// Handle serves the calls that need no sandbox.
func (s *Steward) Handle(mux *http.ServeMux) {
	keeperapi.Apply.Handle(mux, s.apply)
	keeperapi.SetUsers.HandleOrder(mux, s.setUsers)
	keeperapi.Describe.Handle(mux, func(context.Context, rpc.Nothing) (record.Record, error) { return s.seat.Record(), nil })
	keeperapi.Issue.Handle(mux, func(_ context.Context, grant identity.Grant) (kubeconfig.Entry, error) {
		return s.keys.Entry(s.cluster(), grant, time.Now())
	})
	keeperapi.Keys.Handle(mux, func(context.Context, rpc.Nothing) (identity.Files, error) { return s.keys.Files() })
	keeperapi.InspectMachine.Handle(mux, func(ctx context.Context, name string) (agentapi.Report, error) {
		return callMachine(ctx, s, reach.AgentPatience, name, agentapi.Inspect, rpc.Nothing{})
	})
	keeperapi.Slurm.Handle(mux, func(ctx context.Context, request keeperapi.MachineSlurm) (slurm.Standing, error) {
		return callMachine(ctx, s, 3*time.Minute, request.Machine, agentapi.Slurm, request.Order)
	})
	keeperapi.ReadLog.Handle(mux, func(ctx context.Context, request agentapi.LogRequest) (process.Piece, error) {
		return callMachine(ctx, s, time.Minute, request.Node, agentapi.ReadLog, request)
	})
	keeperapi.CheckMachineDNS.Handle(mux, func(ctx context.Context, name string) (rpc.Nothing, error) {
		return callMachine(ctx, s, reach.AgentPatience, name, agentapi.CheckDNS, rpc.Nothing{})
	})
	keeperapi.InspectDatabase.Handle(mux, func(ctx context.Context, nothing rpc.Nothing) (agentapi.Database, error) {
		return reach.CallAny(ctx, s.reach, time.Minute, s.cluster().ControlPlanes(), agentapi.InspectDatabase, nothing)
	})
	keeperapi.RemoveMember.Handle(mux, func(ctx context.Context, name string) (rpc.Nothing, error) {
		others := slices.DeleteFunc(s.cluster().ControlPlanes(), func(node spec.Node) bool { return node.Name == name })
		return reach.CallAny(ctx, s.reach, time.Minute, others, agentapi.RemoveMember, name)
	})
	keeperapi.ListMembers.Handle(mux, func(ctx context.Context, nothing rpc.Nothing) ([]agentapi.Member, error) {
		return reach.CallAny(ctx, s.reach, 3*reach.AgentPatience, s.cluster().ControlPlanes(), agentapi.ListMembers, nothing)
	})
	keeperapi.CheckMachine.HandleOrder(mux, s.checkMachine)
	keeperapi.SyncImages.Handle(mux, s.syncImages)
	keeperapi.ListContainers.Handle(mux, s.listContainers)
	mux.HandleFunc(agentapi.VolumeFilesPattern, s.passToAgent)
}

func callMachine[Request, Reply any](ctx context.Context, s *Steward, limit time.Duration, name string, method rpc.Method[Request, Reply], request Request) (reply Reply, err error) {
	machine := s.cluster().Machine(name)
	if machine == nil {
		return reply, fmt.Errorf("no machine is named %q", name)
	}
	return reach.Call(ctx, s.reach, limit, machine.Node, method, request)
}

func (s *Steward) checkMachine(ctx context.Context, name string) error {
	sent := make([]byte, 32<<10)
	echoed, err := callMachine(ctx, s, reach.AgentPatience, name, agentapi.Echo, sent)
	if err == nil && !bytes.Equal(sent, echoed) {
		err = errors.New("its agent's answer is damaged")
	}
	return err
}

func (s *Steward) syncImages(ctx context.Context, request keeperapi.NodeImageSync) ([]image.Outcome, error) {
	node, err := s.cluster().Member(request.Node)
	if err != nil {
		return nil, err
	}
	agent, err := s.reach.Agent(node)
	if err != nil {
		return nil, err
	}
	return rpc.Persist(ctx, "its agent", func() bool { return true }, func() ([]image.Outcome, error) { return agentapi.SyncImages.Call(ctx, agent, request.ImageSync) })
}

func (s *Steward) listContainers(ctx context.Context, name string) ([]agentapi.Container, error) {
	node, err := s.cluster().Member(name)
	if err != nil {
		return nil, err
	}
	return reach.Call(ctx, s.reach, 30*time.Second, node, agentapi.ListContainers, rpc.Nothing{})
}

// passToAgent relays a request whose path names a node.
func (s *Steward) passToAgent(w http.ResponseWriter, r *http.Request) {
	fail := func(w http.ResponseWriter, _ *http.Request, err error) {
		http.Error(w, fmt.Sprintf("cannot reach node %s: %v", r.PathValue("node"), err), http.StatusBadGateway)
	}
	node, nodeErr := s.cluster().Member(r.PathValue("node"))
	agent, agentErr := s.reach.Agent(node)
	target, err := url.Parse(agent.URL)
	if err := cmp.Or(nodeErr, agentErr, err); err != nil {
		fail(w, r, err)
		return
	}
	proxy := httputil.ReverseProxy{Transport: agent.Client.Transport, ErrorHandler: fail, Rewrite: func(request *httputil.ProxyRequest) { request.SetURL(target) }}
	proxy.ServeHTTP(w, r)
}
