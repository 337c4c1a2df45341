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
        - pattern: ^os\.Rename$
          msg: a power cut may undo it, so use disk.Rename
        - pattern: ^(unix|syscall)\.Sync(fs)?$
          msg: it waits for other programs' writes, so use disk.SyncTree
  exclusions:
    presets:
      - std-error-handling
    rules:
      - linters: [forbidigo]
        path: (_test\.go$|^test/|^internal/volume/made/)
      - linters: [forbidigo]
        path-except: ^internal/(volume/|(daemon/agent|workflow/cluster)/volumes)
        text: through package made
      # These rename only what is staged, or true of one run.
      - linters: [forbidigo]
        path: ^internal/(linux/disk/|upstream/scrub/|daemon/podstop/|protocol/podwatch/|image/blob/|monitor/sink/)
        text: use disk.Rename
      # A volume's own filesystem is flushed for a snapshot.
      - linters: [forbidigo]
        path: ^internal/state/snapshot/flush\.go$
        text: use disk.SyncTree
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
