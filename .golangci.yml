version: "2"
run:
  tests: true
  allow-serial-runners: true
linters:
  default: standard
  enable:
    - errorlint
    - forbidigo
    - misspell
    - unconvert
  settings:
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^os\.(Root\.)?RemoveAll$
          msg: it crosses mounts, so use disk.RemoveTree
        - pattern: ^(disk\.RemoveTree|(os|unix|syscall)\.((File|Root)\.)?[FL]?[Cc]h(own|mod)(at)?)$
          msg: volume code erases and alters only through package made
  exclusions:
    presets:
      - std-error-handling
    rules:
      - linters: [forbidigo]
        path: (_test\.go$|^test/|^internal/volume/made/)
      - linters: [forbidigo]
        path-except: ^internal/(volume/|(daemon/agent|workflow/cluster)/volumes)
        text: through package made
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
