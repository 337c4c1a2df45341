// Package bundle packs a cluster's logs, configuration and state into one
// archive that is safe to attach to a bug report.
//
// Two rules keep credentials out. Only files and objects that are named here
// are read, and all text passes the redactor on its way into the archive.
package bundle

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"time"

	"raftup.dev/raftup/internal/state/home"
)

// FormatVersion is the version of the archive's layout.
const FormatVersion = 1

// Report is a file whose content comes from elsewhere, such as the cluster's status.
type Report struct {
	Name    string
	Produce func(context.Context) ([]byte, error)
}

// jsonReport stores what produce returns as JSON.
func jsonReport[T any](name string, produce func(context.Context) (T, error)) Report {
	return Report{name, func(ctx context.Context) ([]byte, error) {
		value, err := produce(ctx)
		if err != nil {
			return nil, err
		}
		return json.MarshalIndent(value, "", "  ")
	}}
}

// index is stored as bundle.json.
type index struct {
	FormatVersion int       `json:"formatVersion"`
	Cluster       string    `json:"cluster"`
	Created       time.Time `json:"created"`
	// Missing says what could not be collected, and why.
	Missing []string `json:"missing,omitempty"`
}

// writer collects what it can: a broken cluster is when a bundle is needed.
type writer struct {
	index
	archive  *tar.Writer
	redactor *redactor
	// err is the first failure to write, which ends the work.
	err error
}

// Write writes the cluster's bundle as a gzipped tar. It returns a line for
// each part that it could not collect, and an error only if it cannot write.
func Write(ctx context.Context, out io.Writer, folder home.Cluster, reports ...Report) (missing []string, err error) {
	compressor := gzip.NewWriter(out)
	w := &writer{
		index:    index{FormatVersion: FormatVersion, Cluster: folder.Name, Created: time.Now().UTC().Truncate(time.Second)},
		archive:  tar.NewWriter(compressor),
		redactor: newRedactor(),
	}
	// The API comes first, as it teaches the redactor the values of the Secrets.
	w.addObjects(ctx, folder)
	w.addHost()
	w.addFolder(ctx, folder)
	w.addMachines(ctx, folder)
	reports = append(reports, jsonReport("bundle.json", func(context.Context) (index, error) { return w.index, nil }))
	for _, report := range reports {
		content, err := report.Produce(ctx)
		w.add(report.Name, content, err)
	}
	return w.Missing, errors.Join(context.Cause(ctx), w.err, w.archive.Close(), compressor.Close())
}

// add stores a file, or notes why there is none.
func (w *writer) add(name string, content []byte, problem error) {
	if problem != nil {
		w.Missing = append(w.Missing, string(w.redactor.redact(fmt.Appendf(nil, "%s: %v", name, problem))))
		return
	} else if w.err != nil {
		return
	}
	content = w.redactor.redact(content)
	w.err = w.archive.WriteHeader(&tar.Header{
		Name: path.Join("raftup-"+w.Cluster, name), Mode: 0o644, Size: int64(len(content)), ModTime: w.Created,
	})
	if w.err == nil {
		_, w.err = w.archive.Write(content)
	}
}
