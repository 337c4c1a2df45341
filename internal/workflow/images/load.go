// Package images holds the workflows that load, list and remove a cluster's images.
package images

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/image/blob"
	"raftup.dev/raftup/internal/image/cache"
	"raftup.dev/raftup/internal/image/login"
	"raftup.dev/raftup/internal/image/source"
	"raftup.dev/raftup/internal/image/store"
	"raftup.dev/raftup/internal/protocol/imageapi"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/spec"
)

// silenceLimit is long, since `docker save` sends nothing while it prepares, and a node shows no progress while it unpacks.
const silenceLimit = time.Hour

// LoadOptions say what Load loads, and where.
type LoadOptions struct {
	// Sources are files, folders, image names or source.Stdin.
	Sources []string
	Stdin   io.Reader
	From    source.Origin
	// Platform is nil for each node's own.
	Platform *ocispec.Platform
	Tag      string
	// Nodes is empty for all, those added later too.
	Nodes []string
	// Timeout is 0 to go on while there is progress.
	Timeout time.Duration
}

// Load reads and checks all the images before it changes the cluster,
// and returns when every running node among the chosen has them.
func Load(ctx context.Context, folder home.Cluster, options LoadOptions, report *progress.Reporter) ([]Loaded, error) {
	ctx, cancel := patience.Limit(ctx, options.Timeout, silenceLimit)
	defer cancel()
	// The cluster is not locked, so that a long download holds up no other command.
	cluster, err := describe(ctx, folder)
	if err != nil {
		return nil, err
	}
	options.Nodes = slices.Compact(slices.Sorted(slices.Values(options.Nodes)))
	if err := options.check(cluster); err != nil {
		return nil, err
	}
	if err := folder.RequireRunning(); err != nil && !cluster.Detached {
		return nil, err
	}
	l := &load{folder: folder, cluster: cluster, options: options, report: report}
	if l.architectures, err = architecturesOf(ctx, folder, cluster, options); err != nil {
		return nil, err
	}
	staging, discard, err := store.Store(folder.ImagesDir()).Stage(ctx)
	if err != nil {
		return nil, err
	}
	defer discard()
	l.staging = staging
	if err := report.Run(ctx, append(l.readSteps(ctx), progress.Step{Title: "Unpacking on the nodes", Run: l.install})...); err != nil {
		if now, loadErr := folder.Load(); loadErr != nil || now.ID != cluster.ID || !now.Complete && cluster.Complete {
			return nil, fmt.Errorf("cluster %q was deleted meanwhile, so nothing was loaded", folder.Name)
		}
		return nil, err
	}
	return describeImages(l.staged), nil
}

func (o LoadOptions) check(cluster *spec.Cluster) error {
	for _, name := range o.Nodes {
		if _, err := cluster.Member(name); err != nil {
			return err
		}
	}
	if first := slices.Index(o.Sources, source.Stdin); first >= 0 && slices.Contains(o.Sources[first+1:], source.Stdin) {
		return errors.New("standard input can be read only once")
	}
	if o.Tag == "" {
		return nil
	}
	if len(o.Sources) > 1 {
		return errors.New("--tag names one image, and several are given")
	}
	_, err := image.ParseName(o.Tag)
	return err
}

// load is one run of Load.
type load struct {
	folder  home.Cluster
	cluster *spec.Cluster
	options LoadOptions
	report  *progress.Reporter
	// architectures are by node.
	architectures map[string]string
	staging       blob.Dir
	staged        store.Catalog
}

func (l *load) readSteps(ctx context.Context) []progress.Step {
	var read atomic.Int64
	registries := l.cluster.Registries
	if l.cluster.Detached {
		registries = cache.AwayFromFiles(registries)
	}
	reader := source.Reader{
		Staging: l.staging,
		Cache:   cache.New(cache.Config{Dir: l.folder.Home.CacheDir(), Registries: registries, Login: new(login.Keychain).Lookup}),
		Stdin:   l.options.Stdin, From: l.options.From, Platform: l.options.Platform, Architectures: l.wantedArchitectures(), Tag: l.options.Tag,
		Found: func(origin source.Origin) { l.report.Printf("  found in: %s", origin) },
		Renamed: func(renamed store.Image) {
			l.report.Printf("  the archive lacks the manifest of %q, so in pods use its tag, or the digest %s and not one that its builder printed",
				cmp.Or(l.options.Tag, renamed.Name), renamed.Digest)
		},
		Progress: countBytes(ctx, &read, l.report),
	}
	var steps []progress.Step
	for _, argument := range l.options.Sources {
		what := fmt.Sprintf("%q", argument)
		if argument == source.Stdin {
			what = "standard input"
		}
		steps = append(steps, progress.Step{Title: "Reading " + what, Run: func(ctx context.Context) error {
			read.Store(0)
			images, err := reader.Read(ctx, argument)
			if err != nil {
				return fmt.Errorf("load %s: %w", what, err)
			}
			return l.add(images)
		}})
	}
	return steps
}

func (l *load) add(images []store.Image) error {
	for _, staged := range images {
		if slices.ContainsFunc(l.staged, func(other store.Image) bool { return other.Name == staged.Name && other.ID != staged.ID }) {
			return fmt.Errorf("two different images are named %s: load only one of them", staged.Name)
		}
		staged.Nodes, staged.Loaded = l.options.Nodes, time.Now().UTC().Truncate(time.Second)
		l.staged = l.staged.With(staged)
	}
	return nil
}

func (l *load) install(ctx context.Context) error {
	shelf := shelfOf(l.folder, l.cluster, l.report)
	if before, err := shelf.list(ctx); err != nil {
		return err
	} else if err := checkNoneKeepsEarlier(before, l.staged, l.architectures); err != nil {
		return err
	}
	if err := shelf.add(ctx, l.staging, l.staged); err != nil {
		return err
	}
	results, err := syncNodes(ctx, l.folder, l.options.Nodes, l.staged, l.report)
	if err != nil {
		// A control plane that is not told keeps the replaced images until the next load of their names.
		_ = shelf.settle(ctx, imageapi.Verdict{Taken: l.staged})
		return err
	}
	verdict, failures := l.judge(results)
	if err := shelf.settle(ctx, verdict); err != nil {
		return err
	}
	if len(verdict.Withdrawn) > 0 {
		// Those that miss this learn it by themselves.
		copyToControlPlanes(ctx, l.folder, l.cluster, 1)
		failures = append(failures, "an image that no node took was withdrawn")
	}
	if len(failures) > 0 {
		return fmt.Errorf("not every node has the images (see `raftup node logs`, and load them again):\n  %s", strings.Join(failures, "\n  "))
	}
	return nil
}

// judge withdraws an image that no node took: it would fail on every later node too, and has pushed out one that worked. It also returns a line for each failure.
func (l *load) judge(results []nodeImages) (verdict imageapi.Verdict, failures []string) {
	for _, result := range results {
		if result.err != nil {
			failures = append(failures, fmt.Sprintf("%s: %v", result.node, result.err))
		}
	}
	for _, staged := range l.staged {
		// With every node that it is for stopped, the image waits for them.
		held := !slices.ContainsFunc(results, func(result nodeImages) bool {
			_, runs := staged.PinOn(l.architectures[result.node])
			return runs
		})
		for _, result := range results {
			_, runs := staged.PinOn(l.architectures[result.node])
			i := slices.IndexFunc(result.outcomes, func(outcome image.Outcome) bool {
				return outcome.Name == staged.Name && outcome.Digest == staged.Digest
			})
			switch {
			case result.err != nil:
			case !runs:
				l.report.Warnf("%s does not get %s, which has no image for %s", result.node, staged.Name, l.architectures[result.node])
			case i < 0:
				failures = append(failures, fmt.Sprintf("%s: %s is not there", result.node, staged.Name))
			case result.outcomes[i].Error != "":
				failures = append(failures, fmt.Sprintf("%s: %s: %q", result.node, staged.Name, result.outcomes[i].Error))
			default:
				held = true
			}
		}
		if held {
			verdict.Taken = append(verdict.Taken, staged)
		} else {
			verdict.Withdrawn = append(verdict.Withdrawn, staged)
		}
	}
	return verdict, failures
}
