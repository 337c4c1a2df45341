// Package kubectl links kubectl.
package kubectl

import (
	"os"

	_ "k8s.io/client-go/plugin/pkg/client/auth" // OIDC
	"k8s.io/component-base/cli"
	"k8s.io/component-base/logs"
	"k8s.io/kubectl/pkg/cmd"
	"k8s.io/kubectl/pkg/cmd/util"
)

// Main runs the program, and returns its exit code.
func Main() int {
	// Plugins and kuberc log before the flags are parsed. A bad -v is reported by that parse.
	_, _ = logs.GlogSetter(cmd.GetLogVerbosity(os.Args))
	util.CheckErr(cli.RunNoErrOutput(cmd.NewDefaultKubectlCommand()))
	return 0
}
