package agent

import (
	"context"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/state/nodefs"
)

const registrationInterval = 30 * time.Second

// keepRegistered restarts a kubelet whose Node is gone, as after the restore of an older backup. It registers only when it starts.
func (a *agent) keepRegistered(ctx context.Context) error {
	kubelet := nodefs.Self.Program(nodefs.Kubelet)
	if !kubelet.Running() || time.Since(kubelet.Started()) < registrationInterval {
		return nil
	}
	config := a.node.REST(identity.ForKubelet)
	config.Timeout = 10 * time.Second
	api, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	if _, err := api.Nodes().Get(ctx, a.node.Name, metav1.GetOptions{ResourceVersion: "0"}); !apierrors.IsNotFound(err) {
		return nil
	}
	slog.Warn("restarting the kubelet, since its Node is gone")
	return kubelet.Replace(ctx)
}
