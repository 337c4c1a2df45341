package spec

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Authorization is what the API server's extra arguments say about its authorizers. raftup
// has to put one of its own ahead of them, which upstream allows only in a file and without these flags.
type Authorization struct {
	// ConfigFile is the user's own list of authorizers, as the control plane sees it. It takes the place of the rest.
	ConfigFile                     string
	Modes                          []string
	WebhookFile, WebhookVersion    string
	AuthorizedTTL, UnauthorizedTTL time.Duration
	// OtherArgs are the arguments that go to the API server as they are.
	OtherArgs []string
}

// Authorization reads APIServerArgs as upstream would.
func (k Kubernetes) Authorization() (Authorization, error) {
	a := Authorization{WebhookVersion: "v1beta1", AuthorizedTTL: 5 * time.Minute, UnauthorizedTTL: 30 * time.Second}
	for _, arg := range k.APIServerArgs {
		err := ValidateArg(arg)
		if err != nil {
			return a, err
		}
		flag, value, hasValue := strings.Cut(arg, "=")
		switch strings.ReplaceAll(flag, "_", "-") {
		case "--authorization-mode":
			a.Modes = append(a.Modes, strings.Split(value, ",")...)
		case "--authorization-webhook-config-file":
			a.WebhookFile = value
		case "--authorization-webhook-version":
			a.WebhookVersion = value
		case "--authorization-webhook-cache-authorized-ttl":
			a.AuthorizedTTL, err = time.ParseDuration(value)
		case "--authorization-webhook-cache-unauthorized-ttl":
			a.UnauthorizedTTL, err = time.ParseDuration(value)
		case "--authorization-config":
			a.ConfigFile = value
		default:
			a.OtherArgs = append(a.OtherArgs, arg)
			continue
		}
		// Taken as empty, a forgotten value of --authorization-mode would allow everything.
		if !hasValue {
			return a, fmt.Errorf("argument %q needs a value: write %[1]s=VALUE", arg)
		} else if err != nil {
			return a, fmt.Errorf("argument %q: %w", arg, err)
		}
	}
	switch {
	case a.ConfigFile != "":
		return a, nil
	case a.Modes == nil:
		a.Modes = []string{"Node", "RBAC"}
	case slices.Equal(a.Modes, []string{""}):
		a.Modes = []string{"AlwaysAllow"}
	}
	if slices.Contains(a.Modes, "Webhook") != (a.WebhookFile != "") {
		return a, errors.New("the API server needs both or neither of Webhook in --authorization-mode and --authorization-webhook-config-file")
	}
	return a, nil
}
