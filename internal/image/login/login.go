// Package login finds the credentials that `docker login` or `podman login` stored for the user.
package login

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"raftup.dev/raftup/internal/image/cache"
	"raftup.dev/raftup/internal/linux/caller"
)

// Command is the hidden subcommand of `raftup image` that calls Print.
const Command = "credentials"

const (
	// helperTimeout ends a credential helper that waits for a passphrase.
	helperTimeout = 10 * time.Second
	// answerLife covers one image's layers, and is over by the kubelet's first retry.
	answerLife = 5 * time.Second
)

// Print writes this process's own credentials for a registry.
func Print(ctx context.Context, out io.Writer, host string) error {
	if host == "registry-1.docker.io" {
		host = name.DefaultRegistry
	}
	registry, err := name.NewRegistry(host)
	if err != nil {
		return err
	}
	authenticator, err := authn.Resolve(ctx, authn.DefaultKeychain, registry)
	if err != nil {
		return err
	}
	stored, err := authn.Authorization(ctx, authenticator)
	if err != nil {
		return err
	}
	credentials := cache.Credentials{Username: stored.Username, Secret: stored.Password}
	if stored.IdentityToken != "" {
		credentials = cache.Credentials{Secret: stored.IdentityToken}
	}
	return json.NewEncoder(out).Encode(credentials)
}

// Keychain asks for the credentials of the user behind sudo. Its zero value is ready.
type Keychain struct {
	mutex   sync.Mutex
	answers map[string]answer
}

type answer struct {
	credentials cache.Credentials
	err         error
	expires     time.Time
}

// Lookup returns empty credentials if the user has none for the host.
func (k *Keychain) Lookup(ctx context.Context, host string) (cache.Credentials, error) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	known := k.answers[host]
	if time.Now().After(known.expires) {
		known.credentials, known.err = ask(ctx, host)
		known.expires = time.Now().Add(answerLife)
		if k.answers == nil {
			k.answers = map[string]answer{}
		}
		k.answers[host] = known
	}
	return known.credentials, known.err
}

// ask uses a process of the user's, because their configuration names helper
// programs, which need their keyring and must not run as root.
func ask(ctx context.Context, host string) (cache.Credentials, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), helperTimeout)
	defer cancel()
	// This path works even where the user may not enter the executable's folder.
	cmd := caller.Current().Command(ctx, "/proc/self/exe", "image", Command, "--", host)
	cmd.Args[0], cmd.Dir, cmd.WaitDelay = "raftup", "/", time.Second
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	var credentials cache.Credentials
	out, err := cmd.Output()
	if err != nil {
		return credentials, fmt.Errorf("your Docker credentials could not be read: %w: %q", err, strings.TrimSpace(complaint.String()))
	}
	err = json.Unmarshal(out, &credentials)
	return credentials, err
}
