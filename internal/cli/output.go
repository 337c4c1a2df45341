package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"raftup.dev/raftup/internal/base/printable"
)

// outputFormat is the value of -o.
type outputFormat string

const (
	formatTable outputFormat = "table"
	formatJSON  outputFormat = "json"
	formatYAML  outputFormat = "yaml"
)

func (f *outputFormat) String() string { return string(*f) }
func (f *outputFormat) Type() string   { return "format" }

func (f *outputFormat) Set(value string) error {
	switch format := outputFormat(value); format {
	case formatTable, formatJSON, formatYAML:
		*f = format
		return nil
	}
	return errors.New("use table, json or yaml")
}

func addOutputFlag(cmd *cobra.Command) *outputFormat {
	format := formatTable
	cmd.Flags().VarP(&format, "output", "o", "table, json or yaml")
	formats := []string{string(formatTable), string(formatJSON), string(formatYAML)}
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)))
	return &format
}

// printResult writes value as JSON or YAML, or else the table that fill makes.
func printResult[T any](cmd *cobra.Command, format *outputFormat, value T, fill func(*table)) error {
	out := cmd.OutOrStdout()
	if *format == formatTable {
		writer := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
		fill(&table{writer})
		return writer.Flush()
	}
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	data = append(printable.JSON(data), '\n')
	if *format == formatYAML {
		converted, err := yaml.JSONToYAML(data)
		if err != nil {
			return err
		}
		// The library leaves bare what turns text around. Such a result stays JSON, which is YAML too.
		if printable.Lines(string(converted)) == string(converted) {
			data = converted
		}
	}
	_, err = out.Write(data)
	return err
}

// table aligns rows in columns.
type table struct{ writer *tabwriter.Writer }

// row adds a line. A row with no cells ends one table and begins the next.
func (t *table) row(cells ...string) {
	clean := make([]string, len(cells))
	for i, cell := range cells {
		clean[i] = printable.Line(strings.ReplaceAll(cell, "\n", " "))
	}
	fmt.Fprintln(t.writer, strings.Join(clean, "\t"))
}
