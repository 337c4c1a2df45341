package apply_test

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/internal/base/apply"
	"raftup.dev/raftup/internal/base/apply/applytest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func deployment(containers string) string {
	return `{apiVersion: apps/v1, kind: Deployment, metadata: {name: app, namespace: default}, spec: {template: {spec: {containers: [` + containers + `]}}}}`
}

func describe(containers []corev1.Container) string {
	var words []string
	for _, container := range containers {
		words = append(append(words, container.Image), container.Args...)
		for _, variable := range container.Env {
			words = append(words, variable.Name+"="+variable.Value)
		}
		for _, port := range container.Ports {
			words = append(words, fmt.Sprint(port.Name, ":", port.ContainerPort))
		}
	}
	return strings.Join(words, " ")
}

func TestUpdate(t *testing.T) {
	const earlier = `{name: main, image: old, args: [-a], env: [{name: A, value: old}], ports: [{name: web, containerPort: 80}]}`
	const later = `{name: main, image: new, args: [-b], env: [{name: A, value: new}], ports: [{name: web, containerPort: 80}]}`
	for _, c := range []struct {
		what, edit, wanted string
		precedence         apply.Precedence
		want               string
		writes             bool
	}{
		{"nothing has changed", "", earlier, apply.OwnFirst, "old -a A=old web:80", false},
		{"the release has changed", "", later, apply.UsersFirst, "new -b A=new web:80", true},
		{"the release has only dropped a field", "", strings.Replace(earlier, "args: [-a], ", "", 1), apply.OwnFirst, "old A=old web:80", true},
		{"a user's value stays", `{name: main, image: mine}`, later, apply.UsersFirst, "mine -b A=new web:80", true},
		{"a user's value is put right", `{name: main, image: mine}`, earlier, apply.OwnFirst, "old -a A=old web:80", true},
		{"a user's list stays", `{name: main, args: [-mine]}`, later, apply.UsersFirst, "new -mine A=new web:80", true},
		{"a user's value in an item stays", `{name: main, env: [{name: A, value: mine}]}`, later, apply.UsersFirst, "new -b A=mine web:80", true},
		{"a user's item stays", `{name: main, env: [{name: B, value: mine}]}`, later, apply.OwnFirst, "new -b A=new B=mine web:80", true},
		{"an item is found without its default", `{name: main, ports: [{name: mine, containerPort: 80, protocol: TCP}]}`, later, apply.UsersFirst, "new -b A=new mine:80", true},
		{"only a user has changed it", `{name: main, image: mine}`, earlier, apply.UsersFirst, "mine -a A=old web:80", false},
	} {
		t.Run(c.what, func(t *testing.T) {
			server := applytest.New()
			must(t, server.Applier.Apply(t.Context(), applytest.Parse(t, deployment(earlier))))
			if c.edit != "" {
				server.Edit(t, deployment(c.edit))
			}
			server.Writes = nil
			must(t, server.Applier.Update(t.Context(), applytest.Parse(t, deployment(c.wanted)), c.precedence))
			got := describe(applytest.Get[appsv1.Deployment](t, server, "Deployment/app").Spec.Template.Spec.Containers)
			if got != c.want || len(server.Writes) > 0 != c.writes {
				t.Errorf("it is %q after %d writes, want %q and written %t", got, len(server.Writes), c.want, c.writes)
			}
		})
	}
}

func TestUpdateMakesWhatIsMissing(t *testing.T) {
	server, account := applytest.New(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "robot"}}
	for _, want := range []bool{false, true} {
		if exists, err := server.Applier.Exists(t.Context(), account); err != nil || exists != want {
			t.Errorf("it exists: %t, want %t, with error %v", exists, want, err)
		}
		must(t, server.Applier.Update(t.Context(), account, apply.UsersFirst))
	}
}

func TestApplyGivesEachKindItsNamespace(t *testing.T) {
	server := applytest.New()
	must(t, server.Applier.Apply(t.Context(),
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "bare"}},
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "placed", Namespace: "shop"}},
		&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "global", Namespace: "shop"}},
	))
	for key, want := range map[string]string{"ConfigMap/bare": "default", "ConfigMap/placed": "shop", "ClusterRole/global": ""} {
		if got := applytest.Get[metav1.PartialObjectMetadata](t, server, key).Namespace; got != want {
			t.Errorf("%s is in the namespace %q, want %q", key, got, want)
		}
	}
}
