package bundle

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/yaml"

	"raftup.dev/raftup/internal/state/home"
)

const (
	requestTimeout = 20 * time.Second
	// maxObjects is how many of each kind are kept.
	maxObjects = 5000
)

// resources are what the bundle holds of the API. ConfigMaps often hold
// passwords too, so they stay out along with Secrets.
func resources() []string {
	return []string{
		"nodes.v1.", "namespaces.v1.", "pods.v1.", "services.v1.", "events.v1.", "persistentvolumes.v1.", "persistentvolumeclaims.v1.",
		"deployments.v1.apps", "daemonsets.v1.apps", "statefulsets.v1.apps", "endpointslices.v1.discovery.k8s.io",
		"storageclasses.v1.storage.k8s.io", "apiservices.v1.apiregistration.k8s.io",
		"hosts.v1.raftup.dev", "hostvolumes.v1.raftup.dev",
	}
}

func isSystem(namespace string) bool {
	return namespace == metav1.NamespaceSystem || namespace == "raftup-system"
}

func (w *writer) addObjects(ctx context.Context, folder home.Cluster) {
	client, err := w.connect(ctx, folder)
	if err != nil {
		w.add("api", nil, fmt.Errorf("no objects, since the API server gave no answer: %w", err))
		return
	}
	for _, name := range resources() {
		resource, _ := schema.ParseResourceArg(name)
		list, err := client.Resource(*resource).List(ctx, metav1.ListOptions{Limit: maxObjects})
		var content []byte
		if apierrors.IsNotFound(err) {
			continue // Its add-on is off.
		} else if err == nil {
			content, err = encode(list)
		}
		w.add("api/"+resource.Resource+".yaml", content, err)
		if err == nil && list.GetContinue() != "" {
			w.add("api/"+resource.Resource+".yaml", nil, fmt.Errorf("only the first %d are kept", maxObjects))
		}
	}
}

// connect also tells the redactor the value of every Secret, since one may
// have been copied into an event, an argument or a log.
func (w *writer) connect(ctx context.Context, folder home.Cluster) (dynamic.Interface, error) {
	config, err := clientcmd.BuildConfigFromFlags("", folder.Kubeconfig())
	if err != nil {
		return nil, err
	}
	config.Timeout, config.QPS, config.WarningHandler = requestTimeout, -1, rest.NoWarnings{}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	secrets := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.CoreV1().Secrets(metav1.NamespaceAll).List(ctx, options)
	})
	var values [][]byte
	err = secrets.EachListItem(ctx, metav1.ListOptions{Limit: 50}, func(object runtime.Object) error {
		for key, value := range object.(*corev1.Secret).Data {
			// A namespace or a time is no secret, and occurs all over the bundle.
			_, notTime := time.Parse(time.RFC3339, string(value))
			if key != corev1.ServiceAccountNamespaceKey && notTime != nil && len(value) <= maxSecretLength {
				values = append(values, value)
			}
		}
		return nil
	})
	w.redactor.learn(values)
	if err != nil {
		return nil, err
	}
	return dynamic.NewForConfig(config)
}

func encode(list *unstructured.UnstructuredList) ([]byte, error) {
	var text []byte
	for _, item := range list.Items {
		strip(item.Object, isSystem(item.GetNamespace()))
		document, err := yaml.Marshal(item.Object)
		if err != nil {
			return nil, err
		}
		text = append(append(text, "---\n"...), document...)
	}
	return text, nil
}

// strip blanks the places in an object where people put credentials as plain text.
func strip(part any, system bool) {
	switch part := part.(type) {
	case []any:
		for _, item := range part {
			strip(item, system)
		}
	case map[string]any:
		delete(part, "managedFields")
		if _, found := part["message"]; found && !system && quotesAPod(part) {
			part["message"] = redacted
		}
		for key, child := range part {
			switch key {
			case "annotations", "parameters", "volumeAttributes":
				blankValues(child, func(string) bool { return true })
			case "env", "httpHeaders":
				blankValues(child, func(key string) bool { return key == "value" })
			case "command", "args":
				if !system {
					part[key] = []any{redacted}
				}
			default:
				strip(child, system)
			}
		}
	}
}

// quotesAPod holds for a container's end and for the events of its probes and hooks, whose messages have what it printed.
func quotesAPod(part map[string]any) bool {
	_, ended := part["exitCode"]
	reason, _ := part["reason"].(string)
	return ended && reason != "StartError" || slices.Contains([]string{"Unhealthy", "ProbeWarning", "FailedPostStartHook", "FailedPreStopHook"}, reason)
}

func blankValues(part any, sensitive func(key string) bool) {
	switch part := part.(type) {
	case []any:
		for _, item := range part {
			blankValues(item, sensitive)
		}
	case map[string]any:
		for key := range part {
			if sensitive(key) {
				part[key] = redacted
			}
		}
	}
}
