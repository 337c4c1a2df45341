package kube

import (
	"path"
	"slices"
	"strings"
	"sync"
	"unique"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/state"
)

// nodeImages knows the tagged images that each kubelet reports. They stay out
// of the history, but for those that a pod may have meant.
type nodeImages struct {
	mutex  sync.Mutex
	byNode map[string][]unique.Handle[string]
}

func (n *nodeImages) note(node *corev1.Node) {
	var tags []unique.Handle[string]
	for _, image := range node.Status.Images {
		for _, name := range image.Names {
			if !strings.Contains(name, "@") {
				tags = append(tags, unique.Make(shorten(name)))
			}
		}
	}
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.byNode == nil {
		n.byNode = map[string][]unique.Handle[string]{}
	}
	n.byNode[node.Name] = tags
}

func (n *nodeImages) forget(node string) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	delete(n.byNode, node)
}

// addOtherTags tells each container whose image cannot be had of its namesakes on the node.
func (n *nodeImages) addOtherTags(small *state.Pod, pod *corev1.Pod) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	for index := range small.Containers {
		container := &small.Containers[index]
		if !slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull"}, container.WaitingReason) {
			continue
		}
		for _, spec := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			for _, tag := range n.byNode[small.Node] {
				other := familiar(tag.Value())
				if spec.Name == container.Name && baseName(other) == baseName(spec.Image) && other != familiar(spec.Image) {
					container.OtherTags = append(container.OtherTags, other)
				}
			}
		}
		slices.Sort(container.OtherTags)
	}
}

// familiar writes an image's name as people do, but always with its tag.
func familiar(image string) string {
	if !strings.ContainsAny(path.Base(image), ":@") {
		image += ":latest"
	}
	return strings.TrimPrefix(strings.TrimPrefix(image, "docker.io/"), "library/")
}

// baseName gives app for localhost/app:dev.
func baseName(image string) string {
	name, _, _ := strings.Cut(path.Base(image), "@")
	name, _, _ = strings.Cut(name, ":")
	return name
}
