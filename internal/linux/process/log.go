package process

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// MaxLogSize is the size at which a log is rotated. One older file is kept.
const MaxLogSize = 10 << 20

func (r Record) openLog() (*os.File, error) {
	for _, dir := range []string{r.RunDir, filepath.Dir(r.LogFile)} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return nil, err
		}
	}
	return os.OpenFile(r.LogFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

// OlderLogFile has what was in the log before it was last rotated.
func (r Record) OlderLogFile() string { return r.LogFile + ".1" }

// RotateLog moves the content of a full log to the older file. It copies and
// truncates, because the program keeps the file open.
func (r Record) RotateLog() error {
	log, err := os.OpenFile(r.LogFile, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer log.Close()
	if info, err := log.Stat(); err != nil || info.Size() < MaxLogSize {
		return err
	}
	older, err := os.OpenFile(r.OlderLogFile(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer older.Close()
	// Truncate even if the copy fails: on a full disk, that is what frees space.
	_, copyErr := io.Copy(older, log)
	return errors.Join(copyErr, log.Truncate(0))
}

// Piece is whole lines of a log, and the offset that follows them.
type Piece struct {
	Text []byte `json:"text"`
	Next int64  `json:"next"`
	// Unfinished is the line that is still being written, and that the next piece will have.
	Unfinished []byte `json:"-"`
}

// Lines returns up to count of the last ones.
func (p Piece) Lines(count int) []string {
	lines := strings.Split(string(p.Text), "\n")
	lines = lines[:len(lines)-1]
	return lines[max(0, len(lines)-count):]
}

// ReadPiece returns the lines from an offset on, or the last of them if they exceed limit bytes.
func ReadPiece(log *os.File, offset, limit int64) (Piece, error) {
	size, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return Piece{}, err
	}
	if offset > size {
		offset = 0 // It was rotated.
	}
	start := max(offset, size-limit)
	text, err := io.ReadAll(io.NewSectionReader(log, start, limit))
	next := start + int64(bytes.LastIndexByte(text, '\n')+1)
	if start > offset {
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	whole := bytes.LastIndexByte(text, '\n') + 1
	return Piece{Text: text[:whole], Next: next, Unfinished: text[whole:]}, err
}

// Beginning is the offset that takes in the older file too.
const Beginning = -1

// WholeLog is a limit that both files stay below.
const WholeLog = 4 * MaxLogSize

// ReadLog is ReadPiece for the program's log, which is empty until it has started.
func (r Record) ReadLog(offset, limit int64) (Piece, error) {
	piece, err := readLogFile(r.LogFile, max(offset, 0), limit)
	if room := limit - piece.Next; err == nil && offset == Beginning && room > 0 {
		older, _ := readLogFile(r.OlderLogFile(), 0, room) // The newer lines matter more.
		piece.Text = append(older.Text, piece.Text...)
	}
	return piece, err
}

// readLogFile follows no link and waits for no pipe, since a node's log is also read from the host.
func readLogFile(path string, offset, limit int64) (Piece, error) {
	log, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return Piece{}, nil
	} else if err != nil {
		return Piece{}, err
	}
	defer log.Close()
	return ReadPiece(log, offset, limit)
}

// Tail returns up to count of the last lines that can be read.
func (r Record) Tail(count int) []string {
	piece, _ := r.ReadLog(Beginning, WholeLog)
	if len(piece.Unfinished) > 0 {
		piece.Text = slices.Concat(piece.Text, piece.Unfinished, []byte("\n"))
	}
	return piece.Lines(count)
}

// LastWords is Tail without the pages of usage or stack that follow the cause when a program dislikes a flag or panics.
func (r Record) LastWords(count int) []string {
	lines := slices.DeleteFunc(r.Tail(2000), func(line string) bool {
		return line == "" || line[0] == ' ' || line[0] == '\t' || strings.HasSuffix(strings.ToLower(line), "flags:")
	})
	return lines[max(0, len(lines)-count):]
}
