package sink

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"raftup.dev/raftup/api/v1alpha1"
)

// Names lists the sinks that can be chosen.
var Names = []string{"stdout", "file", "otlp", "prometheus", "none"}

// Config is the chosen sinks with their options. The zero value has no sink.
type Config struct {
	Stdout bool
	File   *FileOptions
	OTLP   *OTLPOptions
	// Listen is the address of the Prometheus endpoint, or empty for none.
	Listen string
	// BufferBytes bounds the rows that wait for each sink.
	BufferBytes int
}

// ParseConfig reads sinks' names and their KEY=VALUE options.
func ParseConfig(names, options []string) (Config, error) {
	config := Config{BufferBytes: 32 << 20}
	for _, name := range names {
		switch name {
		case "stdout":
			config.Stdout = true
		case "file":
			config.File = &FileOptions{MaxBytes: 100 << 20, Keep: 5}
		case "otlp", "otel":
			config.OTLP = &OTLPOptions{Timeout: 10 * time.Second}
		case "prometheus":
			config.Listen = "127.0.0.1:9464"
		case "none", "do_nothing":
		default:
			return Config{}, fmt.Errorf("there is no sink %q: choose from %s", name, strings.Join(Names, ", "))
		}
	}
	var given []string
	for _, option := range options {
		key, value, _ := strings.Cut(option, "=")
		err := config.set(key, value)
		if err == nil && slices.Contains(given, key) {
			err = errors.New("it is given twice, and a sink has only one destination")
		}
		if err != nil {
			return Config{}, fmt.Errorf("sink option %q: %w", option, err)
		}
		given = append(given, key)
	}
	if config.File != nil && config.File.Path == "" {
		return Config{}, errors.New("the file sink needs --sink-opt file_path=FILE")
	}
	if config.File != nil && !slices.Contains(given, "format") {
		config.File.CSV = strings.EqualFold(filepath.Ext(config.File.Path), ".csv")
	}
	return config, nil
}

func (c *Config) set(key, value string) (err error) {
	if value == "" {
		return errors.New("use KEY=VALUE")
	}
	switch key {
	case "buffer":
		c.BufferBytes, err = parsePositiveSize(value)
		return err
	case "file_path", "format", "max_size", "max_files":
		if c.File == nil {
			return errors.New("it needs --sink file")
		}
		return c.File.set(key, value)
	case "otel_endpoint", "otel_timeout":
		if c.OTLP == nil {
			return errors.New("it needs --sink otlp")
		}
		return c.OTLP.set(key, value)
	case "listen":
		if c.Listen == "" {
			return errors.New("it needs --sink prometheus")
		}
		if _, _, err := net.SplitHostPort(value); err != nil {
			return errors.New("use ADDRESS:PORT, or :PORT for every address")
		}
		c.Listen = value
		return nil
	}
	return errors.New("the options are file_path, format, max_size, max_files, otel_endpoint, otel_timeout, listen and buffer")
}

func (o *FileOptions) set(key, value string) (err error) {
	switch key {
	case "file_path":
		o.Path = value
	case "format":
		if o.CSV = value == "csv"; !o.CSV && value != "json" && value != "jsonl" {
			return errors.New("use json or csv")
		}
	case "max_size":
		size, err := parsePositiveSize(value)
		o.MaxBytes = int64(size)
		return err
	case "max_files":
		if o.Keep, err = strconv.Atoi(value); err != nil || o.Keep < 1 || o.Keep > 1000 {
			return errors.New("use a number from 1 to 1000")
		}
	}
	return nil
}

func (o *OTLPOptions) set(key, value string) (err error) {
	if key == "otel_endpoint" {
		o.Endpoint = value
		return nil
	}
	o.Timeout, err = ParseDuration(value)
	return err
}

// ParseSize reads a number of bytes, such as 1M (10^6) or 64Mi.
func ParseSize(text string) (int, error) {
	// Kubernetes writes kilo as k, and people add a B.
	spelled := strings.TrimSuffix(text, "B")
	if number, isKilo := strings.CutSuffix(spelled, "K"); isKilo {
		spelled = number + "k"
	}
	if !v1alpha1.SafeToParse(spelled) {
		spelled = ""
	}
	size, err := resource.ParseQuantity(spelled)
	if err != nil || size.Sign() < 0 || strings.HasSuffix(spelled, "m") || size.CmpInt64(1<<50) > 0 {
		return 0, fmt.Errorf("%q is not a size: use bytes, or a form like 500k, 1M or 64Mi", text)
	}
	return int(size.Value()), nil
}

func parsePositiveSize(text string) (int, error) {
	size, err := ParseSize(text)
	if err == nil && size == 0 {
		err = errors.New("use a size above 0")
	}
	return size, err
}

// ParseDuration reads a time above zero, such as 90s or 30d. A bare number is seconds, as in GCM.
func ParseDuration(text string) (time.Duration, error) {
	spelled, factor := text, time.Duration(1)
	if days, inDays := strings.CutSuffix(text, "d"); inDays {
		spelled, factor = days+"h", 24
	} else if _, err := strconv.ParseFloat(text, 64); err == nil {
		spelled += "s"
	}
	duration, err := time.ParseDuration(spelled)
	if err != nil || duration <= 0 || duration > 100*365*24*time.Hour/factor {
		return 0, fmt.Errorf("%q is not a time above zero: use a form like 30s, 5m or 14d", text)
	}
	return duration * factor, nil
}
