package standin

import (
	"errors"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"k8s.io/client-go/util/cert"
	upstream "k8s.io/kubernetes/test/utils/image"
)

// recipe follows the image's Dockerfile in upstream's test/images, as far as the specs use it.
type recipe struct {
	config v1.Config
	layers []*part
}

// part is a layer that images may share. It is filled only if a wanted image has it.
type part struct{ fill func(*layer) }

// Basic are the images that need no program but agnhost to be built.
func Basic() []upstream.ImageID {
	return []upstream.ImageID{
		upstream.Agnhost, upstream.AgnhostPrev, upstream.BusyBox, upstream.GlibcDnsTesting,
		upstream.Kitten, upstream.Nautilus, upstream.Nginx, upstream.Pause,
	}
}

// All are the images that the conformance specs run.
func All() []upstream.ImageID {
	return append(Basic(), upstream.APIServer, upstream.Etcd, upstream.Nonewprivs)
}

// recipes take the programs that make builds from bin.
func recipes(bin string) map[upstream.ImageID]recipe {
	built := func(name, source string, mode int64) *part {
		return &part{func(l *layer) { l.copy(name, filepath.Join(bin, source), mode) }}
	}
	shell, network := &part{shellTools}, &part{networkTools}
	agnhostProgram, agnhostRest := built("agnhost", "agnhost", 0o755), &part{agnhostFiles}
	agnhost := func(command string, more ...*part) recipe {
		return recipe{
			v1.Config{Entrypoint: []string{"/agnhost"}, Cmd: []string{command}},
			append([]*part{shell, network, agnhostProgram, agnhostRest}, more...),
		}
	}
	picture := func(name string) *part {
		return &part{func(l *layer) { l.text("data.json", `{"image": "`+name+`.jpg"}`+"\n") }}
	}
	return map[upstream.ImageID]recipe{
		upstream.Agnhost:         agnhost("pause"),
		upstream.AgnhostPrev:     agnhost("pause"),
		upstream.Kitten:          agnhost("test-webserver", picture("kitten")),
		upstream.Nautilus:        agnhost("test-webserver", picture("nautilus")),
		upstream.BusyBox:         {v1.Config{Cmd: []string{"sh"}}, []*part{shell}},
		upstream.GlibcDnsTesting: {v1.Config{Cmd: []string{"bash"}}, []*part{shell, network, {gnuDD}}},
		upstream.Nginx:           {v1.Config{Cmd: []string{"nginx", "-e", "stderr"}, StopSignal: "SIGQUIT"}, []*part{shell, {nginx}}},
		upstream.Pause:           {v1.Config{Entrypoint: []string{"/pause"}, User: "65535:65535"}, []*part{built("pause", "helpers/pause", 0o755)}},
		upstream.Nonewprivs:      {v1.Config{Cmd: []string{"nnp"}}, []*part{shell, built("usr/local/bin/nnp", "nonewprivs", 0o6755)}},
		upstream.Etcd:            {v1.Config{Cmd: []string{"etcd"}}, []*part{shell, built("usr/local/bin/etcd", "etcd", 0o755)}},
		upstream.APIServer:       {v1.Config{Entrypoint: []string{"/sample-apiserver"}}, []*part{shell, built("sample-apiserver", "sample-apiserver", 0o755)}},
	}
}

const (
	users  = "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/home:/bin/false\n"
	groups = "root:x:0:\nnobody:x:65534:\n"
)

func shellTools(l *layer) {
	// Unlike upstream's, Debian's busybox shell drops variables whose names hold a hyphen. So
	// the sh on the PATH is bash, while /bin/sh stays busybox's, whose wording a spec expects.
	l.busybox().program("bin/bash", "bash").link("usr/local/bin/sh", "/bin/bash")
	l.text("etc/passwd", users).text("etc/group", groups).text("etc/nsswitch.conf", "hosts: files dns\n")
	l.folder("tmp", 0o1777).folder("root", 0o700).folder("home", 0o755)
}

func networkTools(l *layer) {
	// Busybox's shell would prefer its own commands to these.
	l.link("bin/sh", "bash")
	for _, command := range []string{"curl", "dig", "nslookup", "getent", "nc"} {
		l.program("usr/bin/"+command, command)
	}
}

// gnuDD has a flag that a storage spec uses and busybox's lacks.
func gnuDD(l *layer) { l.program("usr/bin/dd", "dd") }

func agnhostFiles(l *layer) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
	l.err = errors.Join(l.err, err)
	l.text("localhost.crt", string(certificate)).text("localhost.key", string(key))
	l.link("agnhost-2", "agnhost").folder("uploads", 0o755)
	l.text("etc/passwd", users+"user-defined-in-image:x:1000:1000::/home:/bin/sh\n")
	l.text("etc/group", groups+"user-defined-in-image:x:1000:\ngroup-defined-in-image:x:50000:user-defined-in-image\n")
	// The spec of image volumes knows the image that it mounted by the words "Alpine Linux".
	l.text("etc/os-release", `NAME="A stand-in for an image based on Alpine Linux"`+"\n")
}

func nginx(l *layer) {
	l.program("usr/sbin/nginx", "nginx").folder("var/lib/nginx/tmp", 0o755)
	l.text("usr/share/nginx/html/index.html", "<h1>Welcome to nginx!</h1>\n")
	l.text("etc/nginx/nginx.conf", `daemon off;
user nobody;
pid /tmp/nginx.pid;
events {}
http {
    access_log off;
    server {
        listen 80;
        root /usr/share/nginx/html;
    }
}
`)
}
