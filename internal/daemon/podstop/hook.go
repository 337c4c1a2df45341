package podstop

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/nodefs"
)

// runPreStop runs a container's hook, if it has one, until ctx ends.
func (e *ending) runPreStop(ctx context.Context, p *pod, container *cri.Container) error {
	noted, hasHook := container.Annotations[preStopAnnotation]
	if !hasHook {
		return nil
	}
	var hook corev1.LifecycleHandler
	if err := json.Unmarshal([]byte(noted), &hook); err != nil {
		return err
	}
	switch {
	case hook.Exec != nil:
		result, err := e.runtime.ExecSync(ctx, &cri.ExecSyncRequest{ContainerId: container.Id, Cmd: hook.Exec.Command})
		if err == nil && result.ExitCode != 0 {
			return fmt.Errorf("exit status %d", result.ExitCode)
		}
		return err
	case hook.HTTPGet != nil:
		return e.callHook(ctx, p, container, hook.HTTPGet)
	// A lone container sleeps so that its Services drop it, and here they never do.
	case hook.Sleep != nil && len(p.containers) > 1:
		select {
		case <-ctx.Done():
		case <-time.After(time.Duration(hook.Sleep.Seconds) * time.Second):
		}
	}
	return nil
}

func (e *ending) callHook(ctx context.Context, p *pod, container *cri.Container, hook *corev1.HTTPGetAction) error {
	sandbox, err := e.runtime.PodSandboxStatus(ctx, &cri.PodSandboxStatusRequest{PodSandboxId: p.sandbox})
	if err != nil {
		return err
	}
	address, err := url.Parse(hook.Path)
	if err != nil {
		return err
	}
	address.Scheme = strings.ToLower(string(cmp.Or(hook.Scheme, corev1.URISchemeHTTP)))
	host := cmp.Or(hook.Host, sandbox.GetStatus().GetNetwork().GetIp())
	if host == "" {
		// A pod in the node's network has no address of its own.
		node, err := nodeconfig.Load(nodefs.ConfigFile)
		if err != nil {
			return err
		}
		host = node.Address.String()
	}
	address.Host = net.JoinHostPort(host, hookPort(container, hook))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return err
	}
	for _, header := range hook.HTTPHeaders {
		request.Header.Add(header.Name, header.Value)
	}
	request.Host = request.Header.Get("Host")
	// Like the kubelet, this uses no proxy and cannot know a pod's certificate.
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

func hookPort(container *cri.Container, hook *corev1.HTTPGetAction) string {
	var ports []corev1.ContainerPort
	_ = json.Unmarshal([]byte(container.Annotations[portsAnnotation]), &ports) // It may have none.
	for _, port := range ports {
		if port.Name != "" && port.Name == hook.Port.StrVal {
			return fmt.Sprint(port.ContainerPort)
		}
	}
	return hook.Port.String()
}
