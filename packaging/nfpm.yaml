# The .deb and the .rpm. packaging/dist sets the variables.
name: raftup
version: ${VERSION}
arch: ${ARCH}
maintainer: ${MAINTAINER}
license: Apache-2.0
section: admin
priority: optional
description: |-
  real, multi-node Kubernetes on one Linux machine
  raftup is one executable that runs upstream Kubernetes as a cluster of
  several nodes, with no Docker, no VM and no download. The same cluster
  grows onto bare metal over SSH.

contents:
  - {src: "${STAGED}/bin/raftup", dst: /usr/bin/raftup, expand: true}
  - {src: "${STAGED}/share/man/man1/raftup.1.gz", dst: /usr/share/man/man1/raftup.1.gz, expand: true}
  - {src: "${STAGED}/share/bash-completion/completions/raftup", dst: /usr/share/bash-completion/completions/raftup, expand: true}
  - {src: "${STAGED}/share/fish/vendor_completions.d/raftup.fish", dst: /usr/share/fish/vendor_completions.d/raftup.fish, expand: true}
  - {src: "${STAGED}/share/doc/raftup/NOTICES", dst: /usr/share/doc/raftup/NOTICES, expand: true}
  - {src: "${STAGED}/share/doc/raftup/bom.json", dst: /usr/share/doc/raftup/bom.json, expand: true}

  - {src: "${STAGED}/share/zsh/site-functions/_raftup", dst: /usr/share/zsh/vendor-completions/_raftup, expand: true, packager: deb}
  - {src: "${STAGED}/share/doc/raftup/LICENSE", dst: /usr/share/doc/raftup/copyright, expand: true, packager: deb}
  - {src: packaging/deb/apparmor-profile, dst: /usr/share/raftup/apparmor-profile, file_info: {mode: 0644}, packager: deb}

  - {src: "${STAGED}/share/zsh/site-functions/_raftup", dst: /usr/share/zsh/site-functions/_raftup, expand: true, packager: rpm}
  - {src: "${STAGED}/share/doc/raftup/LICENSE", dst: /usr/share/doc/raftup/LICENSE, expand: true, type: license, packager: rpm}
  - {dst: /usr/share/doc/raftup, type: dir, packager: rpm}

deb:
  fields:
    # runc links these statically.
    Built-Using: ${BUILT_USING}

rpm:
  # So that one commit gives the same package on any machine.
  buildhost: localhost

overrides:
  deb:
    depends: [mount, nftables]
    recommends: [ca-certificates, e2fsprogs, openssh-client, uidmap]
    scripts: {postinstall: packaging/deb/postinst, postremove: packaging/deb/postrm}
  rpm:
    depends: [nftables, util-linux]
    recommends: [ca-certificates, e2fsprogs, openssh-clients, shadow-utils]
