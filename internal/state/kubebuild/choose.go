package kubebuild

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"raftup.dev/raftup/internal/state/download"
	"raftup.dev/raftup/internal/state/release"
)

const (
	// MirrorVariable names a site that stands in for upstream's.
	MirrorVariable = "RAFTUP_KUBERNETES_MIRROR"
	upstreamSite   = "https://dl.k8s.io/release"
)

// Wish is what a user asks for.
type Wish struct {
	// Version is as ParseVersion returns it.
	Version string
	// From is a folder that holds the programs.
	From string
	// Mirror overrides MirrorVariable.
	Mirror string
}

// Given reports whether the wish names any Kubernetes.
func (w Wish) Given() bool { return w.Version != "" || w.From != "" }

func (w Wish) site() (string, error) {
	site := strings.TrimRight(cmp.Or(w.Mirror, os.Getenv(MirrorVariable), upstreamSite), "/")
	if parsed, err := url.Parse(site); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return "", fmt.Errorf("a mirror of Kubernetes is an http:// or https:// URL that stands for %s", upstreamSite)
	}
	return site, nil
}

// Choose finds the build that a wish means. It stores nothing, and needs the network only for a minor version that the store lacks.
func (s Store) Choose(ctx context.Context, wish Wish) (Build, error) {
	builtIn, minorOnly := BuiltIn(), strings.Count(wish.Version, ".") == 1
	switch {
	case wish.From != "":
		return inspect(ctx, wish)
	case wish.Version == "" || wish.Version == builtIn.Version || minorOnly && Minor(wish.Version) == Minor(builtIn.Version):
		return builtIn, nil
	case !minorOnly:
		return Recall(wish.Version, wish)
	}
	if id := s.newest(Minor(wish.Version)); id != "" {
		return Recall(id, wish)
	}
	site, err := wish.site()
	if err != nil {
		return Build{}, err
	}
	latest, err := download.Source{Client: http.DefaultClient}.Word(ctx, fmt.Sprintf("%s/stable-%s.txt", site, wish.Version[1:]))
	if err != nil {
		return Build{}, explain(fmt.Errorf("find the latest Kubernetes %s: %w", wish.Version[1:], err))
	}
	if exact, err := ParseVersion(latest); err != nil || !strings.HasPrefix(exact, wish.Version+".") {
		return Build{}, fmt.Errorf("the release site gives %.40q as the latest Kubernetes %s: name a patch, such as %[2]s.1", latest, wish.Version[1:])
	}
	return Recall("v"+strings.TrimLeft(latest, "vV"), wish)
}

// Recall returns the build with an ID. Only the wish's mirror counts.
func Recall(id string, wish Wish) (build Build, err error) {
	build.ID = id
	build.Version, _, _ = strings.Cut(id, "-")
	build.mirror, err = wish.site()
	return build, cmp.Or(err, CheckSupported(build.Version))
}

func explain(err error) error {
	return fmt.Errorf("%w\nName a mirror with --kubernetes-mirror or %s, or a folder of its programs with --kubernetes-from", err, MirrorVariable)
}

// newest returns the latest fetched patch of a minor version, or nothing.
func (s Store) newest(minor uint) (id string) {
	for _, other := range s.IDs() {
		if Minor(other) == minor && !IsImported(other) && s.Has(other, runtime.GOARCH, Programs) &&
			(id == "" || version.MustParseGeneric(id).LessThan(version.MustParseGeneric(other))) {
			id = other
		}
	}
	return id
}

// inspect names a folder's programs by their version and content, since two builds may claim one version.
func inspect(ctx context.Context, wish Wish) (Build, error) {
	build, content := Build{from: wish.From}, sha256.New()
	// A conda environment, and upstream's archive of the server, have them one level down.
	if _, err := os.Stat(filepath.Join(build.from, "bin", Programs[0])); err == nil {
		build.from = filepath.Join(build.from, "bin")
	}
	for _, name := range Programs {
		path := filepath.Join(build.from, name)
		own, err := versionOf(ctx, path)
		if errors.Is(err, os.ErrNotExist) {
			return build, fmt.Errorf("%s has no %s: give a folder with %s", wish.From, name, strings.Join(Programs, ", "))
		} else if err != nil {
			return build, err
		}
		if build.Version = cmp.Or(build.Version, own); Minor(own) != Minor(build.Version) {
			return build, fmt.Errorf("%s is Kubernetes %s, and %s is %s: give programs of one version", path, own, Programs[0], build.Version)
		}
		sum, err := download.Sum(path)
		if err != nil {
			return build, err
		}
		fmt.Fprintln(content, sum)
	}
	if wish.Version != "" && !strings.HasPrefix(build.Version+".", wish.Version+".") {
		return build, fmt.Errorf("%s holds Kubernetes %s, but %s was asked for", wish.From, build.Version, wish.Version)
	}
	build.ID = fmt.Sprintf("%s-%.6x", build.Version, content.Sum(nil))
	return build, CheckSupported(build.Version)
}

func versionOf(ctx context.Context, program string) (string, error) {
	if architecture, err := release.ArchitectureOf(program); err != nil {
		return "", err
	} else if architecture.Go != runtime.GOARCH {
		return "", fmt.Errorf("%s is built for %s, and this machine is %s", program, architecture.Go, runtime.GOARCH)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	absolute, err := filepath.Abs(program)
	if err != nil {
		return "", err
	}
	output, err := exec.CommandContext(ctx, absolute, "--version").Output()
	if found := regexp.MustCompile(`^Kubernetes (v\d+\.\d+\.\d+)`).FindSubmatch(output); found != nil {
		return string(found[1]), nil
	}
	return "", fmt.Errorf("%s does not tell its version of Kubernetes: %w", program, cmp.Or(err, fmt.Errorf("it printed %.80q", output)))
}
