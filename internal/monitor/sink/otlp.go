package sink

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploghttp"
	otellog "go.opentelemetry.io/otel/log"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	"go.opentelemetry.io/otel/sdk/resource"

	"raftup.dev/raftup/internal/monitor/row"
)

// OTLPOptions configure an OTLP sink.
type OTLPOptions struct {
	// Endpoint is the receiver's base URL. If it is empty, OTEL_EXPORTER_OTLP_ENDPOINT and its kin apply.
	Endpoint string
	Timeout  time.Duration
}

// OTLP sends each payload over HTTP as a log record whose body is the whole payload.
type OTLP struct {
	exporter *otlploghttp.Exporter
	provider *sdklog.LoggerProvider
	logger   otellog.Logger
	emitted  *recordList
}

// NewOTLP does not connect yet.
func NewOTLP(ctx context.Context, options OTLPOptions) (*OTLP, error) {
	// The Queue retries. The exporter would not after a refused connection, nor wait for longer than its time-out.
	settings := []otlploghttp.Option{otlploghttp.WithTimeout(options.Timeout), otlploghttp.WithRetry(otlploghttp.RetryConfig{Enabled: false})}
	if options.Endpoint != "" {
		endpoint, err := url.Parse(options.Endpoint)
		if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
			return nil, fmt.Errorf("otel_endpoint %q: use a URL such as http://localhost:4318", options.Endpoint)
		}
		if !strings.HasSuffix(endpoint.Path, "/v1/logs") {
			endpoint.Path = strings.TrimSuffix(endpoint.Path, "/") + "/v1/logs"
		}
		settings = append(settings, otlploghttp.WithEndpointURL(endpoint.String()))
	}
	exporter, err := otlploghttp.New(ctx, settings...)
	if err != nil {
		return nil, err
	}
	origin, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "raftup-monitor")), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	emitted := &recordList{}
	provider := sdklog.NewLoggerProvider(sdklog.WithResource(origin), sdklog.WithProcessor(emitted))
	return &OTLP{exporter: exporter, provider: provider, logger: provider.Logger("raftup.dev/monitor"), emitted: emitted}, nil
}

// Write implements Sink.
func (o *OTLP) Write(ctx context.Context, chunk row.Chunk) error {
	defer func() { o.emitted.records = nil }()
	for payload, err := range chunk.Decode() {
		if err != nil {
			return rejection{err, chunk.Rows}
		}
		o.logger.Emit(ctx, logRecord(payload))
	}
	if err := o.exporter.Export(ctx, o.emitted.records); err != nil {
		return judgeExport(err, chunk.Rows)
	}
	return nil
}

// Close implements Sink.
func (o *OTLP) Close() error {
	return errors.Join(o.provider.Shutdown(context.Background()), o.exporter.Shutdown(context.Background()))
}

func logRecord(payload row.Payload) otellog.Record {
	var body, inner []attribute.KeyValue
	var group string
	for _, field := range payload.Fields() {
		switch {
		case !field.Value.IsValid():
		case field.Group == "":
			body = append(body, keyValue(field))
		default:
			group, inner = field.Group, append(inner, keyValue(field))
		}
	}
	var record otellog.Record
	record.SetEventName("raftup." + group)
	record.SetTimestamp(time.Unix(payload.CollectionUnixtime, 0))
	record.SetSeverity(otellog.SeverityInfo)
	record.SetBody(attribute.MapValue(append(body, attribute.KeyValue{Key: attribute.Key(group), Value: attribute.MapValue(inner...)})...))
	record.AddAttributes(attribute.String("k8s.cluster.name", payload.Cluster))
	return record
}

func keyValue(field row.Field) attribute.KeyValue {
	switch field.Value.Kind() {
	case reflect.String:
		return attribute.String(field.Name, field.Value.String())
	case reflect.Bool:
		return attribute.Bool(field.Name, field.Value.Bool())
	}
	return attribute.Int64(field.Name, field.Value.Int())
}

// recordList gathers a chunk's records for one request. The SDK's own batch
// processor would hide failures and drop records without saying which.
type recordList struct{ records []sdklog.Record }

func (l *recordList) OnEmit(_ context.Context, record *sdklog.Record) error {
	l.records = append(l.records, record.Clone())
	return nil
}

func (*recordList) Enabled(context.Context, sdklog.EnabledParameters) bool { return true }
func (*recordList) Shutdown(context.Context) error                         { return nil }
func (*recordList) ForceFlush(context.Context) error                       { return nil }
