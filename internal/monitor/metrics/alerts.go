package metrics

import _ "embed"

// Alerts is a file of Prometheus' rules over these metrics.
//
//go:embed alerts.yaml
var Alerts string
