package config

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"raftup.dev/raftup/internal/state/kubebuild"
)

var kindImage = regexp.MustCompile(`^(?:docker\.io/)?kindest/node:(v\d+\.\d+\.\d+)(?:@sha256:\w+)?$`)

// overrideKubernetes lets raftup's flags win over kind's --image, and that over the file.
func (r *Request) overrideKubernetes(f Flags) error {
	r.Kubernetes.Mirror = cmp.Or(f.Kubernetes.Mirror, r.Kubernetes.Mirror)
	switch {
	case f.Kubernetes.Given():
		r.Kubernetes.Version, r.Kubernetes.From = f.Kubernetes.Version, f.Kubernetes.From
		return nil
	case f.KindImage != "":
		return r.readImages([]value{{text: f.KindImage}}, func(_ value, format string, args ...any) error {
			return fmt.Errorf("--image: "+format, args...)
		})
	}
	return r.readImages(r.images, value.errorf)
}

// readImages takes the version from kind's own images. A node without one follows the others.
func (r *Request) readImages(images []value, errorf func(image value, format string, args ...any) error) error {
	builtIn := kubebuild.Minor(kubebuild.BuiltIn().Version)
	var chosen string
	var unused []value
	seen := map[string]bool{"": true}
	for _, image := range images {
		if seen[image.text] {
			continue
		}
		seen[image.text] = true
		match := kindImage.FindStringSubmatch(image.text)
		if match == nil {
			unused = append(unused, image)
			continue
		}
		version, err := kubebuild.ParseVersion(match[1])
		if err != nil {
			return errorf(image, "%w; name an image of a version that it runs, or none", err)
		}
		switch chosen = cmp.Or(chosen, version); {
		case kubebuild.Minor(version) != kubebuild.Minor(chosen):
			return errorf(image, "all nodes run one version of Kubernetes, and this is %s where another has %s: give them one image", version, chosen)
		case version != chosen && kubebuild.Minor(version) != builtIn:
			r.warn(errorf(image, "all nodes run Kubernetes %s, and so not %s", chosen, version))
		}
	}
	if r.ImageMinor = kubebuild.Minor(chosen); chosen != "" && r.ImageMinor != builtIn {
		r.Kubernetes.Version = chosen
	}
	for _, image := range unused {
		name, _, _ := strings.Cut(image.text, "@")
		r.warn(errorf(image, "%q is not used: raftup has no node images, and runs Kubernetes 1.%d", name, cmp.Or(r.ImageMinor, builtIn)))
	}
	return nil
}
