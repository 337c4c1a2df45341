package source

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const bufferSize = 256 << 10

// maxZstdWindow is what zstd itself decodes unasked.
const maxZstdWindow = 128 << 20

// compression is spelled as in the suffix of a layer's media type.
type compression string

const (
	uncompressed compression = ""
	withGzip     compression = "gzip"
	withZstd     compression = "zstd"
	withBzip2    compression = "bzip2"
	withXZ       compression = "xz"
)

// decompress goes by content, since file names lie and pipes have none.
func decompress(ctx context.Context, stream io.Reader) (io.ReadCloser, compression, error) {
	buffered := bufio.NewReaderSize(stream, bufferSize)
	start, err := buffered.Peek(10)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, uncompressed, err
	}
	has := func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) }
	switch {
	case has("\x1f\x8b\x08"):
		reader, err := gzip.NewReader(buffered)
		return reader, withGzip, err
	// pzstd begins with a skippable frame.
	case has("\x28\xb5\x2f\xfd"), has("\x50\x2a\x4d\x18"):
		reader, err := zstd.NewReader(buffered, zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, withZstd, err
		}
		return reader.IOReadCloser(), withZstd, nil
	case has("BZh") && bytes.HasSuffix(start, []byte("1AY&SY")):
		return io.NopCloser(bzip2.NewReader(buffered)), withBzip2, nil
	case has("\xfd7zXZ\x00"):
		cmd := exec.CommandContext(ctx, "xz", "--decompress", "--stdout")
		cmd.Stdin = buffered
		reader, err := startProgram(cmd)
		return reader, withXZ, err
	}
	return io.NopCloser(buffered), uncompressed, nil
}

var errNotInstalled = errors.New("is not installed")

// programOutput ends with the program's failure, if any, in place of io.EOF.
type programOutput struct {
	*io.PipeReader
	cmd *exec.Cmd
}

// programError is a program's own account of its failure.
type programError struct {
	program, complaint string
	err                error
}

func (e *programError) Error() string {
	if e.complaint == "" {
		return fmt.Sprintf("%s: %v", e.program, e.err)
	}
	lines := strings.Split(e.complaint, "\n")
	return fmt.Sprintf("%s: %q", e.program, lines[len(lines)-1])
}

func startProgram(cmd *exec.Cmd) (io.ReadCloser, error) {
	if errors.Is(cmd.Err, exec.ErrNotFound) {
		return nil, fmt.Errorf("%s %w", cmd.Args[0], errNotInstalled)
	}
	reader, writer := io.Pipe()
	var complaint bytes.Buffer
	cmd.Stdout, cmd.Stderr = writer, &complaint
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("run %s: %w", cmd.Args[0], err)
	}
	go func() {
		err := cmd.Wait()
		if err != nil {
			err = &programError{cmd.Args[0], strings.TrimSpace(complaint.String()), err}
		}
		writer.CloseWithError(err)
	}()
	return programOutput{reader, cmd}, nil
}

func (p programOutput) Close() error {
	_ = p.cmd.Process.Kill() // It has usually ended.
	return p.PipeReader.Close()
}
