package metrics

import (
	"crypto/x509"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

// collectCertificates reads files anew each time, as the client does. A token has no certificate, and so no series.
func collectCertificates(out chan<- prometheus.Metric, credentials rest.TLSClientConfig) {
	config, expiry := rest.Config{TLSClientConfig: credentials}, tally{}
	if rest.LoadTLSFiles(&config) != nil {
		return
	}
	if chain, err := cert.ParseCertsPEM(config.CertData); err == nil {
		expiry[labels{"client"}] = chain[0].NotAfter.Unix()
	}
	// While an authority is being replaced, the bundle holds the old one too.
	if bundle, err := cert.ParseCertsPEM(config.CAData); err == nil {
		expiry[labels{"authority"}] = slices.MaxFunc(bundle, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter.Unix()
	}
	expiry.emit(out, "raftup_monitor_certificate_expiry_timestamp_seconds", "When the monitor's own certificate, or the cluster's authority, expires.", "certificate")
}
