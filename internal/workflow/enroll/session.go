package enroll

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/protocol/machineapi"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/enroll/openssh"
)

// session is raftup running as root on a machine, at the end of an SSH connection.
type session struct {
	conn   *openssh.Connection
	script *openssh.Script
	stream *machineapi.Stream

	architecture string
	// client and server are the connection's ends as the machine sees them, where it tells.
	client, server netip.Addr
}

// logIn connects and becomes root. The caller closes the session.
func logIn(ctx context.Context, client *openssh.Client, to spec.SSH) (*session, error) {
	conn, err := client.Connect(ctx, to)
	if err != nil {
		return nil, err
	}
	s := &session{conn: conn}
	if err := s.meet(ctx); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *session) meet(ctx context.Context) error {
	lines, err := s.conn.Run(ctx, `id -u; uname -s; uname -m; echo "$SSH_CONNECTION"`)
	if err != nil {
		return err
	} else if len(lines) != 4 || lines[1] != "Linux" {
		return fmt.Errorf("it is not a Linux machine: id and uname say %q", lines)
	}
	s.architecture = lines[2]
	if ends := strings.Fields(lines[3]); len(ends) == 4 {
		s.client, _ = netip.ParseAddr(ends[0])
		s.server, _ = netip.ParseAddr(ends[2])
	}
	if lines[0] == "0" {
		return nil
	}
	return s.conn.UseSudo(ctx)
}

func (s *session) close() {
	if s.script != nil {
		_ = s.script.Close() // Waiting lets it remove its upload. Any failure has shown in a call.
	}
	s.conn.Close()
}

// call explains a broken session by what ssh or the machine last said.
func call[Request, Reply any](s *session, method machineapi.Method[Request, Reply], request Request) (Reply, error) {
	reply, err := method.Call(s.stream, request)
	if errors.Is(err, machineapi.ErrBroken) {
		err = s.script.Failure(err)
	}
	return reply, err
}

// serveInstalled runs the raftup that the machine has, and fails if there is none.
func (s *session) serveInstalled(ctx context.Context) error {
	return s.serve(ctx, "exec "+nodefs.Executable+" machine serve", nil)
}

func (s *session) serve(ctx context.Context, script string, upload []byte) (err error) {
	if s.script, err = s.conn.Start(ctx, script); err != nil {
		return err
	}
	s.stream = machineapi.NewStream(s.script.Output, s.script.Input)
	sent := 0
	for piece := range slices.Chunk(upload, 1<<20) {
		if _, err = s.script.Input.Write(piece); err != nil {
			break
		}
		sent++
		patience.Reached(ctx, "%p got %d MiB", s, sent)
	}
	if err == nil {
		err = s.stream.AwaitGreeting()
	}
	if err != nil {
		return s.script.Failure(err)
	}
	return nil
}

// serveExactly runs the given executable. Unless the machine has it, that is from
// a temporary folder, which goes when the session ends, however that happens.
func (s *session) serveExactly(ctx context.Context, program *executable, say func(string)) error {
	if s.serveInstalled(ctx) == nil {
		if s.verify(program) == nil {
			return nil
		}
		_ = s.script.Close() // It is replaced.
	}
	lines, err := s.conn.Run(ctx, `df -Pk /opt 2>/dev/null | tail -n 1; for p in zstd gzip cat; do command -v $p >/dev/null && echo $p; done`)
	if err != nil {
		return err
	}
	if err := checkRoom(lines[0], program.size*3/2); err != nil { // with the helpers
		return err
	}
	for _, unpacker := range unpackers {
		if !slices.Contains(lines, unpacker.program) {
			continue
		}
		packed, err := program.packed[unpacker.program]()
		if err != nil {
			return err
		}
		say(fmt.Sprintf("uploading the executable (%d MiB, through %s)", len(packed)>>20, unpacker.program))
		// Nothing follows the upload until the greeting, so head cannot read too far.
		if err := s.serve(ctx, fmt.Sprintf(`mkdir -p /opt && dir=$(mktemp -d %sXXXXXX) || exit; trap 'rm -rf "$dir"' EXIT; trap 'exit 1' HUP INT PIPE TERM; `+
			`head -c %d | %s >"$dir/raftup" && chmod 755 "$dir/raftup" && "$dir/raftup" machine serve`,
			machineapi.StagingPrefix, len(packed), unpacker.command), packed); err != nil {
			return fmt.Errorf("upload the executable to /opt: %w", err)
		}
		return s.verify(program)
	}
	return errors.New("the machine lacks even cat")
}

func (s *session) verify(program *executable) error {
	go program.checksum() //nolint:errcheck // It works beside the machine, and is asked again below.
	got, err := call(s, machineapi.Checksum, rpc.Nothing{})
	if err != nil {
		return err
	}
	want, err := program.checksum()
	if err == nil && got != want {
		return errors.New("the uploaded executable's checksum is wrong: check the machine's disk and memory")
	}
	return err
}

// checkRoom reads a line of df. If it cannot, the upload itself will tell.
func checkRoom(line string, needed int64) error {
	fields := strings.Fields(line)
	if len(fields) < 6 {
		return nil
	}
	if free, err := strconv.ParseInt(fields[len(fields)-3], 10, 64); err == nil && free<<10 < needed {
		return fmt.Errorf("its disk is too full: /opt has %d MiB free, and %d MiB are needed", free>>10, needed>>20)
	}
	return nil
}
